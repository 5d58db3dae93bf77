//===- Imports.cpp - What a module still needs contracts for --------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The link refuses a module with anything on this list, and "cfi-tables
// imports" prints it, as the start of an annotation file.

#include "isolate/Isolate.h"
#include "isolate/Notes.h"
#include "isolate/Translate.h"
#include "support/Diagnostics.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/ObjectFile.h"

#include <map>
#include <set>

using namespace llvm;
using namespace cfi::isolate;

namespace cfi {
namespace {

struct Survey {
  explicit Survey(ArrayRef<std::string> Files);
  /// Each as a comment, and a draft on the lines after it.
  std::vector<std::string> problems();

  std::map<Note, std::map<std::string, std::string>> Notes;
  StringSet<> Defined;

private:
  void read(const std::string &Path);
};

} // namespace

void Survey::read(const std::string &Path) {
  auto File = check(object::ObjectFile::createObjectFile(Path), Path);
  bool Isolated = false, HasCode = false;
  for (object::SectionRef Section : File.getBinary()->sections()) {
    HasCode |= Section.isText() && Section.getSize();
    if (check(Section.getName(), Path) != NotesSection)
      continue;
    Isolated = true;
    for (StringRef Text = check(Section.getContents(), Path); !Text.empty();) {
      StringRef Line;
      std::tie(Line, Text) = Text.split('\n');
      auto [Symbol, Said] = Line.substr(2).split('\t');
      if (!Line.empty())
        Notes[Note(Line[0])].try_emplace(Symbol.str(), Said);
    }
  }
  if (HasCode && !Isolated)
    fatal(Path + ": its stores are not checked; an isolated module can have "
                 "only C, compiled with --isolate");
  for (object::SymbolRef Symbol : File.getBinary()->symbols())
    if (uint32_t Flags = check(Symbol.getFlags(), Path);
        Flags & object::SymbolRef::SF_Global &&
        !(Flags & object::SymbolRef::SF_Undefined))
      Defined.insert(check(Symbol.getName(), Path));
}

Survey::Survey(ArrayRef<std::string> Files) {
  for (const std::string &Path : Files)
    read(Path);
}

std::vector<std::string> Survey::problems() {
  std::vector<std::string> Found;
  auto Add = [&](std::string Text) {
    std::replace(Text.begin(), Text.end(), '\v', '\n');
    Found.push_back(Text);
  };
  for (const auto &[Symbol, Text] : Notes[Note::Unsafe])
    Add(Text);
  for (const auto &[Symbol, Draft] : Notes[Note::Denied])
    if (!Defined.contains(Symbol))
      Add(Draft);
    else if (auto Gate = Notes[Note::Gate].find(Symbol);
             Gate != Notes[Note::Gate].end())
      Add("/* " + Symbol + " is an entry, and another file uses it. */\v" +
          "implements " + Gate->second + " " + Symbol + ";");
  for (const auto &[Symbol, Place] : Notes[Note::Import])
    if (Defined.contains(Symbol))
      Add("/* The module defines " + Symbol + ", which " + Place +
          " describes as the kernel's. */");
  return Found;
}

void isolate::requireContracts(ArrayRef<std::string> Files, StringRef Output) {
  std::vector<std::string> Objects;
  for (const std::string &Path : Files)
    if (file_magic Magic;
        !identify_magic(Path, Magic) &&
        is_contained({file_magic::elf_relocatable, file_magic::archive}, Magic))
      Objects.push_back(Path);
  std::vector<std::string> Problems = Survey(Objects).problems();
  for (const std::string &Problem : Problems)
    errs() << Problem << "\n\n";
  if (!Problems.empty())
    fatal(Output + ": cannot be isolated without the " +
          Twine(Problems.size()) +
          " annotation(s) above; review each draft, and see lxfi(5)");
}

int importsCommand(ArrayRef<std::string> Args) {
  if (Args.empty())
    fatal("usage: cfi-tables imports OBJECT...");
  Survey S(Args);
  std::vector<std::string> Problems = S.problems();
  for (const std::string &Problem : Problems)
    outs() << Problem << "\n\n";
  outs() << "/* " << S.Notes[Note::Contract].size() << " contracts in use, "
         << Problems.size() << " missing. */\n";
  return !Problems.empty();
}

int contractsCommand(ArrayRef<std::string> Args) {
  if (Args.empty())
    fatal("usage: cfi-tables contracts PATH...");
  Contracts All(Args);
  std::vector<const Contract *> Last;
  for (const Contract &C : All.All)
    if (StringRef(C.At.In->Path).starts_with(Args.back()))
      Last.push_back(&C);
  outs() << translate(All, Last);
  return 0;
}

} // namespace cfi
