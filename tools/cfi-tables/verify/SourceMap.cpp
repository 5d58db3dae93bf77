//===- SourceMap.cpp - The source line of an address ----------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Only line tables are read: a symbolizer would also parse every type and
// function of the kernel.

#include "verify/SourceMap.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/DebugInfo/DWARF/DWARFCompileUnit.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace llvm::object;

namespace cfi::verify {

/// Looks where debuggers do, for a file with the link's name and checksum.
static OwningBinary<ObjectFile> followDebugLink(const Binary &B) {
  StringRef Link;
  for (const SectionRef &S : B.object().sections())
    if (check(S.getName(), B.path()) == ".gnu_debuglink")
      Link = check(S.getContents(), B.path());
  if (Link.size() <= sizeof(uint32_t))
    return {};
  uint32_t Checksum = support::endian::read32le(Link.end() - sizeof(uint32_t));

  SmallString<128> Path(B.path());
  check(errorCodeToError(sys::fs::make_absolute(Path)), B.path());
  std::string Home = sys::path::parent_path(Path).str();
  for (const std::string &Directory :
       {Home, Home + "/.debug", "/usr/lib/debug" + Home}) {
    auto File = expectedToOptional(ObjectFile::createObjectFile(
        Directory + "/" + Link.split('\0').first.str()));
    if (File &&
        crc32(arrayRefFromStringRef(File->getBinary()->getData())) == Checksum)
      return std::move(*File);
  }
  return {};
}

static bool isAssembly(DWARFUnit &Unit) {
  return dwarf::toUnsigned(Unit.getUnitDIE().find(dwarf::DW_AT_language), 0) ==
         dwarf::DW_LANG_Mips_Assembler;
}

SourceMap::SourceMap(const Binary &B, bool AssemblyOnly)
    : DebugFile(followDebugLink(B)) {
  const ObjectFile *Linked = DebugFile.getBinary();
  const ObjectFile &File = *(Linked ? Linked : &B.object());
  auto Ignore = [](Error E) { consumeError(std::move(E)); };
  Dwarf =
      DWARFContext::create(File, DWARFContext::ProcessDebugRelocations::Process,
                           nullptr, "", Ignore, Ignore);

  // A module's addresses are offsets into its sections.
  std::map<uint64_t, uint64_t> Bases;
  if (B.isRelocatable())
    for (const SectionRef &S : File.sections())
      if (const Section *Loaded = B.sectionNamed(check(S.getName(), B.path())))
        Bases[S.getIndex()] = Loaded->Start;

  for (const auto &Unit : Dwarf->compile_units())
    if (const auto *Lines = !AssemblyOnly || isAssembly(*Unit)
                                ? Dwarf->getLineTableForUnit(Unit.get())
                                : nullptr)
      for (const DWARFDebugLine::Sequence &S : Lines->Sequences)
        Sequences.push_back(
            {{Bases[S.SectionIndex] + S.LowPC, S.HighPC - S.LowPC},
             Unit.get(),
             Lines,
             {S.LowPC, S.SectionIndex}});
  // The linker leaves the lines of discarded functions at address 0.
  erase_if(Sequences, [](const Sequence &S) { return !S.Start; });
  sort(Sequences,
       [](const Sequence &X, const Sequence &Y) { return X.Start < Y.Start; });
}

std::optional<SourceLine> SourceMap::lookUp(uint64_t Address) const {
  auto After = partition_point(
      Sequences, [&](const Sequence &S) { return S.Start <= Address; });
  if (After == Sequences.begin() || !After[-1].contains(Address))
    return std::nullopt;
  const Sequence &S = After[-1];
  DILineInfo Info;
  if (!S.Lines->getFileLineInfoForAddress(
          {S.InFile.Address + (Address - S.Start), S.InFile.SectionIndex},
          S.Unit->getCompilationDir(),
          DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath, Info))
    return std::nullopt;
  SmallString<128> Name(Info.FileName);
  sys::path::remove_dots(Name, true);
  return SourceLine{printable(Name), Info.Line, Info.Column,
                    isAssembly(*S.Unit)};
}

} // namespace cfi::verify
