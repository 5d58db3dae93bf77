//===- MovableObject.cpp - A relocatable object that can be edited --------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "link/MovableObject.h"

#include "security/rerand/rerand_format.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

using namespace cfi;
using namespace llvm;
using namespace llvm::ELF;

template <typename T> static StringRef bytesOf(const T &Value) {
  return {reinterpret_cast<const char *>(&Value), sizeof(T)};
}

MovableObject::MovableObject(StringRef Path) {
  auto Buffer = check(MemoryBuffer::getFile(Path), Path);
  auto File = check(object::ELF64LEFile::create(Buffer->getBuffer()), Path);
  Header = File.getHeader();
  if (Header.e_type != ET_REL || Header.e_machine != EM_X86_64)
    fatal(Path + ": a movable module must be an amd64 object linked with -r");
  if (Header.e_shnum == 0)
    fatal(Path + ": too many sections for a kernel module");

  auto Headers = check(File.sections(), Path);
  for (const ELFT::Shdr &S : Headers) {
    Sections.push_back({check(File.getSectionName(S), Path).str(), S, {}, {}});
    if (S.sh_type != SHT_NOBITS)
      Sections.back().Contents =
          toStringRef(check(File.getSectionContents(S), Path));
  }
  for (auto [Index, S] : enumerate(Headers)) {
    if (S.sh_type == SHT_RELA) {
      Sections[S.sh_info].Relocations = check(File.relas(S), Path).vec();
    } else if (S.sh_type == SHT_SYMTAB) {
      SymbolTable = Index;
      StringRef Names = check(File.getStringTableForSymtab(S), Path);
      for (const ELFT::Sym &Entry : check(File.symbols(&S), Path))
        Symbols.push_back({check(Entry.getName(Names), Path).str(), Entry});
    }
  }
}

unsigned MovableObject::findSection(StringRef Name) const {
  auto It = find_if(Sections, [&](const Section &S) { return S.Name == Name; });
  return It == Sections.end() ? 0 : It - Sections.begin();
}

unsigned MovableObject::addString(unsigned Table, StringRef Text) {
  std::string &Contents = Sections[Table].Contents;
  unsigned Offset = Contents.size();
  Contents.append(Text).push_back('\0');
  return Offset;
}

unsigned MovableObject::addSection(StringRef Name, unsigned Type,
                                   uint64_t Flags) {
  ELFT::Shdr S = {};
  S.sh_name = addString(Header.e_shstrndx, Name);
  S.sh_type = Type;
  S.sh_flags = Flags;
  S.sh_addralign = sizeof(uint64_t);
  Sections.push_back({Name.str(), S, {}, {}});
  return Sections.size() - 1;
}

unsigned MovableObject::getOrAddSection(StringRef Name) {
  unsigned Index = findSection(Name);
  return Index ? Index : addSection(Name, SHT_PROGBITS, SHF_ALLOC);
}

unsigned MovableObject::define(StringRef Name, unsigned Section,
                               uint64_t Offset) {
  unsigned Index = find_if(Symbols,
                           [&](const Symbol &S) {
                             return S.Entry.isUndefined() && S.Name == Name;
                           }) -
                   Symbols.begin();
  if (Index == Symbols.size()) {
    Symbols.push_back({Name.str(), {}});
    Symbols.back().Entry.st_name =
        addString(Sections[SymbolTable].Header.sh_link, Name);
  }
  ELFT::Sym &Entry = Symbols[Index].Entry;
  Entry.setBindingAndType(STB_GLOBAL, STT_NOTYPE);
  Entry.setVisibility(STV_HIDDEN);
  Entry.st_shndx = Section;
  Entry.st_value = Offset;
  return Index;
}

void MovableObject::relocate(unsigned Section, uint64_t Offset, unsigned Type,
                             unsigned Symbol, int64_t Addend) {
  ELFT::Rela &R = Sections[Section].Relocations.emplace_back();
  R.r_offset = Offset;
  R.setSymbolAndType(Symbol, Type, false);
  R.r_addend = Addend;
}

void MovableObject::mergeAliases(StringRef Prefix) {
  auto IsAlias = [&](const Symbol &S) {
    return StringRef(S.Name).starts_with(Prefix);
  };
  auto Value = [](const ELFT::Sym &S) {
    return std::tuple<unsigned, uint64_t, bool>(S.st_shndx, S.st_value,
                                                S.getType() == STT_GNU_IFUNC);
  };
  std::map<std::tuple<unsigned, uint64_t, bool>, unsigned> Originals;
  for (auto [Index, S] : enumerate(Symbols))
    if (!IsAlias(S) && !Originals.try_emplace(Value(S.Entry), Index).second &&
        S.Entry.st_size)
      Originals[Value(S.Entry)] = Index;

  // An alias of a string or another private constant is its only symbol.
  std::deque<Symbol> Kept;
  std::vector<unsigned> NewIndex(Symbols.size());
  auto IsMerged = [&](const Symbol &S) {
    return IsAlias(S) && Originals.count(Value(S.Entry));
  };
  for (auto [Index, S] : enumerate(Symbols)) {
    NewIndex[Index] = Kept.size();
    if (!IsMerged(S))
      Kept.push_back(S);
  }
  for (auto [Index, S] : enumerate(Symbols))
    if (IsMerged(S))
      NewIndex[Index] = NewIndex[Originals[Value(S.Entry)]];

  for (Section &S : Sections) {
    for (Rela &R : S.Relocations)
      R.setSymbol(NewIndex[R.getSymbol(false)], false);
    if (S.Header.sh_type == SHT_GROUP)
      S.Header.sh_info = NewIndex[S.Header.sh_info];
  }
  Symbols = std::move(Kept);
  Sections[SymbolTable].Header.sh_info = count_if(Symbols, [](const Symbol &S) {
    return S.Entry.getBinding() == STB_LOCAL;
  });
}

unsigned MovableObject::startOf(unsigned Section) {
  auto [It, IsNew] = Starts.try_emplace(Section);
  if (!IsNew)
    return It->second;
  auto Own = find_if(Symbols, [&](const Symbol &S) {
    return S.Entry.getType() == STT_SECTION && S.Entry.st_shndx == Section;
  });
  // A new section symbol would have to go among the locals, and renumber all.
  return It->second =
             Own != Symbols.end()
                 ? Own - Symbols.begin()
                 : define(Sections[Section].Name + ".start", Section, 0);
}

void MovableObject::padToPages(unsigned Section, char Filler) {
  auto &S = Sections[Section];
  // The kernel's linker does not place an empty section, or its symbols.
  size_t Size = std::max<size_t>(S.Contents.size(), 1);
  S.Contents.resize(alignTo(Size, RERAND_PAGE_SIZE), Filler);
  S.Header.sh_addralign = RERAND_PAGE_SIZE;
}

/// The function or variable at a place, or else the section's name.
std::string MovableObject::describe(unsigned Section, uint64_t Offset) const {
  for (const auto &[Name, Entry] : Symbols)
    if (Entry.st_shndx == Section && Offset - Entry.st_value < Entry.st_size)
      return Name + "+0x" + utohexstr(Offset - Entry.st_value, true);
  return Sections[Section].Name + "+0x" + utohexstr(Offset, true);
}

void MovableObject::refuse(unsigned Section, const Rela &R,
                           const Twine &Problem) const {
  const auto &[Name, Entry] = Symbols[R.getSymbol(false)];
  fatal(
      describe(Section, R.r_offset) + ": " +
      object::getELFRelocationTypeName(EM_X86_64, R.getType(false)) +
      " against " +
      (Entry.getType() == STT_SECTION ? Sections[Entry.st_shndx].Name : Name) +
      " " + Problem);
}

void MovableObject::storeRelocations() {
  DenseMap<unsigned, unsigned> Tables;
  for (auto [Index, S] : enumerate(Sections))
    if (S.Header.sh_type == SHT_RELA)
      Tables[S.Header.sh_info] = Index;

  for (unsigned Index : seq<unsigned>(Sections.size())) {
    const Section &Target = Sections[Index];
    if (Target.Relocations.empty())
      continue;
    unsigned &Table = Tables[Index];
    if (!Table)
      Table = addSection(".rela" + Target.Name, SHT_RELA, SHF_INFO_LINK);
    Section &S = Sections[Table];
    S.Header.sh_link = SymbolTable;
    S.Header.sh_info = Index;
    S.Header.sh_entsize = sizeof(ELFT::Rela);
    S.Contents.clear();
    for (const ELFT::Rela &R : Target.Relocations)
      S.Contents += bytesOf(R);
  }
}

void MovableObject::reorder(ArrayRef<unsigned> Last) {
  auto Order = to_vector(seq<unsigned>(Sections.size()));
  erase_if(Order, [&](unsigned Index) { return is_contained(Last, Index); });
  append_range(Order, Last);

  std::vector<unsigned> NewIndex(Order.size());
  std::deque<Section> Ordered;
  for (auto [New, Old] : enumerate(Order)) {
    NewIndex[Old] = New;
    Ordered.push_back(std::move(Sections[Old]));
  }
  Sections = std::move(Ordered);

  for (Section &S : Sections) {
    S.Header.sh_link = NewIndex[S.Header.sh_link];
    if (S.Header.sh_type == SHT_RELA)
      S.Header.sh_info = NewIndex[S.Header.sh_info];
    if (S.Header.sh_type == SHT_GROUP)
      for (size_t At = 4; At < S.Contents.size(); At += 4)
        support::endian::write32le(
            &S.Contents[At],
            NewIndex[support::endian::read32le(&S.Contents[At])]);
  }
  for (Symbol &S : Symbols)
    if (S.Entry.st_shndx < SHN_LORESERVE)
      S.Entry.st_shndx = NewIndex[S.Entry.st_shndx];
  Header.e_shstrndx = NewIndex[Header.e_shstrndx];
  SymbolTable = NewIndex[SymbolTable];
}

std::string MovableObject::serialize(ArrayRef<unsigned> Last) && {
  storeRelocations();
  reorder(Last);
  Sections[SymbolTable].Contents.clear();
  for (const Symbol &S : Symbols)
    Sections[SymbolTable].Contents += bytesOf(S.Entry);

  std::string File(sizeof(Header), '\0');
  for (Section &S : drop_begin(Sections)) {
    File.resize(
        alignTo(File.size(), std::max<uint64_t>(S.Header.sh_addralign, 1)));
    S.Header.sh_offset = File.size();
    if (S.Header.sh_type != SHT_NOBITS)
      S.Header.sh_size = S.Contents.size();
    File += S.Contents;
  }
  File.resize(alignTo(File.size(), sizeof(uint64_t)));
  Header.e_shoff = File.size();
  Header.e_shnum = Sections.size();
  for (const Section &S : Sections)
    File += bytesOf(S.Header);
  return File.replace(0, sizeof(Header), bytesOf(Header));
}
