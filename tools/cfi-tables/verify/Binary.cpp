//===- Binary.cpp - Sections, protections and symbols of a binary ---------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "verify/Binary.h"
#include "support/Diagnostics.h"

#include "security/rerand/rerand_format.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace llvm::ELF;

namespace cfi::verify {

constexpr uint64_t PageSize = 4096;

/// Where a module is laid out: like the kernel's addresses, one that a
/// sign-extended 32-bit relocation reaches.
constexpr uint64_t ModuleBase = 0xffffffff80000000;

/// Kept free after the last section, for a module's GOT and then for imports.
constexpr uint64_t GotRoom = 1 << 24;
constexpr uint64_t HighestAddress = 0xfffffffff0000000;

std::string printable(StringRef Text) {
  std::string Result = json::isUTF8(Text) ? Text.str() : json::fixUTF8(Text);
  for (char &C : Result)
    if (isASCII(C) && !isPrint(C))
      C = '?';
  return Result;
}

std::string hex(uint64_t Value) { return "0x" + utohexstr(Value, true); }

Binary::Binary(StringRef Path) : Path(Path) {
  Owner = check(object::ObjectFile::createObjectFile(Path), Path);
  if (!isa<object::ELF64LEObjectFile>(Owner.getBinary()) ||
      Owner.getBinary()->getArch() != Triple::x86_64)
    refuse("not an amd64 ELF file");
  const File &Elf = object().getELFFile();
  if (!is_contained({ET_EXEC, ET_DYN, ET_REL}, Elf.getHeader().e_type))
    refuse("not a kernel, a module, a program or a shared library");
  readSections(Elf);
  if (!isRelocatable())
    readSegments(Elf);
  readSymbols(Elf);
  relocate(Elf);
}

void Binary::refuse(const Twine &Problem) const {
  fatal(Path + ": " + Problem);
}

const object::ELF64LEObjectFile &Binary::object() const {
  return *cast<object::ELF64LEObjectFile>(Owner.getBinary());
}

static bool isLoaded(const object::ELF64LE::Shdr &Header) {
  // .tbss has an address, but takes no room there.
  return (Header.sh_flags & SHF_ALLOC) &&
         !((Header.sh_flags & SHF_TLS) && Header.sh_type == SHT_NOBITS);
}

void Binary::readSections(const File &Elf) {
  uint64_t End = isRelocatable() ? ModuleBase : 0;
  for (const File::Elf_Shdr &Header : check(Elf.sections(), Path)) {
    SectionStarts.emplace_back();
    if (!isLoaded(Header))
      continue;
    Section S;
    S.Name = check(Elf.getSectionName(Header), Path);
    S.Start = isRelocatable() ? alignTo(End + 1, PageSize) : Header.sh_addr;
    S.Size = Header.sh_size;
    if (S.Start > HighestAddress || S.Size > HighestAddress - S.Start)
      refuse("section " + printable(S.Name) + " is outside the address space");
    // Movable text is executable only in the mappings that the kernel adds.
    S.Executable =
        (Header.sh_flags & SHF_EXECINSTR) || S.Name == RERAND_TEXT_SECTION;
    S.Writable = (Header.sh_flags & SHF_WRITE) || S.Name == RERAND_DATA_SECTION;
    if (Header.sh_type != SHT_NOBITS)
      S.Bytes = check(Elf.getSectionContents(Header), Path).vec();
    else if (S.Executable)
      refuse("section " + printable(S.Name) +
             " has no contents; name the binary, not its debug file");
    SectionStarts.back() = S.Start;
    End = std::max(End, S.end());
    if (S.Size)
      Sections.push_back(std::move(S));
  }
  sort(Sections,
       [](const Section &A, const Section &B) { return A.Start < B.Start; });
  for (size_t I = 1; I < Sections.size(); ++I)
    if (Sections[I].Start < Sections[I - 1].end())
      refuse("section " + printable(Sections[I].Name) + " overlaps another");

  Section &Got = Sections.emplace_back();
  Got.Name = "(loader's GOT)";
  Got.Start = alignTo(End + 1, PageSize);
  ImportBase = Got.Start + GotRoom;
}

/// Loaders obey the program headers, so those decide what is writable, and
/// must map the very bytes that the section headers show us.
void Binary::readSegments(const File &Elf) {
  auto Segments = check(Elf.program_headers(), Path);
  for (const File::Elf_Shdr &Header : check(Elf.sections(), Path)) {
    if (!isLoaded(Header) || !Header.sh_size || Header.sh_type == SHT_NOBITS)
      continue;
    auto &S = *const_cast<Section *>(sectionAt(Header.sh_addr));
    const auto *Load = find_if(Segments, [&](const File::Elf_Phdr &P) {
      return P.p_type == PT_LOAD &&
             Range{P.p_vaddr, P.p_filesz}.contains(S.Start, S.Size) &&
             Header.sh_offset - P.p_offset == S.Start - P.p_vaddr;
    });
    if (Load == Segments.end())
      refuse("no segment loads section " + printable(S.Name));
    S.Writable |= (Load->p_flags & PF_W) != 0;
  }

  for (const File::Elf_Phdr &P : Segments)
    if (P.p_type == PT_LOAD && !P.p_offset)
      Base = P.p_vaddr;

  // The kernel is linked with such a segment too, but nothing protects it.
  if (sectionNamed("set_sysinit_set"))
    return;
  for (const File::Elf_Phdr &P : Segments) {
    uint64_t End = alignDown(P.p_vaddr + P.p_memsz, PageSize);
    if (P.p_type == PT_GNU_RELRO && End > P.p_vaddr)
      Relro = {P.p_vaddr, End - P.p_vaddr};
  }
}

std::optional<uint64_t> Binary::addressOf(const File::Elf_Sym &Entry) const {
  if (Entry.st_shndx == SHN_XINDEX)
    refuse("more sections than FreeBSD's loaders accept");
  // A program may give another object's function the address of a PLT entry.
  if (Entry.isUndefined() && (isRelocatable() || !Entry.st_value))
    return std::nullopt;
  if (!isRelocatable() || Entry.isAbsolute())
    return Entry.st_value;
  if (Entry.st_shndx >= SectionStarts.size() || !SectionStarts[Entry.st_shndx])
    return std::nullopt;
  return *SectionStarts[Entry.st_shndx] + Entry.st_value;
}

static Symbol::Kinds kindOf(const object::ELF64LE::Sym &Entry) {
  switch (Entry.getType()) {
  case STT_FUNC:
  case STT_GNU_IFUNC:
    return Symbol::Function;
  case STT_OBJECT:
    return Symbol::Object;
  default:
    // A movable function has no type, which keeps tracers from patching it.
    return Entry.st_size ? Symbol::Function : Symbol::Label;
  }
}

void Binary::readSymbols(const File &Elf) {
  auto Headers = check(Elf.sections(), Path);
  const auto *Table = find_if(
      Headers, [](const File::Elf_Shdr &H) { return H.sh_type == SHT_SYMTAB; });
  if (Table == Headers.end())
    refuse("no symbol table; name the binary as it was before strip");
  StringRef Names = check(Elf.getStringTableForSymtab(*Table), Path);
  StringRef Source;
  for (const File::Elf_Sym &Entry : check(Elf.symbols(Table), Path)) {
    StringRef Name = check(Entry.getName(Names), Path);
    if (Entry.getType() == STT_FILE)
      Source = Name;
    // An index's alias points into a NOP, and is no entry whatever its type.
    if (Name.empty() || Name.starts_with("__cfi_index.") ||
        Entry.isAbsolute() || Entry.getType() == STT_TLS)
      continue;
    std::optional<uint64_t> Address = addressOf(Entry);
    const Section *S = Address ? sectionAt(*Address) : nullptr;
    if (!S || !S->Executable)
      continue;
    uint64_t Size = std::min<uint64_t>(Entry.st_size, S->end() - *Address);
    Symbols.push_back({{*Address, Size},
                       Name,
                       kindOf(Entry),
                       Entry.getBinding() == STB_LOCAL ? Source : "",
                       Entry.getType() == STT_GNU_IFUNC});
  }
  sort(Symbols, [](const Symbol &A, const Symbol &B) {
    return std::tie(A.Start, A.Kind, B.Size, A.Name) <
           std::tie(B.Start, B.Kind, A.Size, B.Name);
  });

  for (const Symbol &S : Symbols) {
    if (S.Kind == Symbol::Label || (S.Kind == Symbol::Object && !S.Size))
      continue;
    if (!Owners.empty() && Owners.back().first.contains(S.Start)) {
      auto &[Extent, Previous] = Owners.back();
      if (Previous->Size || Previous->Start == S.Start)
        continue;
      Extent.Size = S.Start - Extent.Start;
    }
    uint64_t Size = S.Size ? S.Size : sectionAt(S.Start)->end() - S.Start;
    Owners.push_back({{S.Start, Size}, &S});
  }
}

std::vector<uint64_t> Binary::exports() const {
  std::vector<uint64_t> Addresses;
  for (object::ELFSymbolRef S : object().getDynamicSymbolIterators())
    Addresses.push_back(check(S.getValue(), Path));
  return Addresses;
}

const Section *Binary::sectionAt(uint64_t Address) const {
  auto It = partition_point(
      Sections, [&](const Section &S) { return S.end() <= Address; });
  return It != Sections.end() && It->contains(Address) ? &*It : nullptr;
}

const Section *Binary::sectionNamed(StringRef Name) const {
  auto It = find_if(Sections, [&](const Section &S) { return S.Name == Name; });
  return It == Sections.end() ? nullptr : &*It;
}

ArrayRef<uint8_t> Binary::bytes(uint64_t Address, uint64_t Size) const {
  const Section *S = sectionAt(Address);
  if (!S || S->Bytes.empty() || !S->contains(Address, Size))
    return {};
  return ArrayRef(S->Bytes).slice(Address - S->Start, Size);
}

std::optional<std::string> Binary::string(uint64_t Address) const {
  const Section *S = sectionAt(Address);
  StringRef Rest = S ? toStringRef(bytes(Address, S->end() - Address)) : "";
  size_t Length = Rest.find('\0');
  if (Length == StringRef::npos)
    return std::nullopt;
  return printable(Rest.take_front(Length));
}

bool Binary::isReadOnly(uint64_t Address, uint64_t Size) const {
  return !bytes(Address, Size).empty() &&
         (!sectionAt(Address)->Writable || Relro.contains(Address, Size));
}

ArrayRef<Symbol> Binary::symbolsAt(uint64_t Address) const {
  auto First = partition_point(
      Symbols, [&](const Symbol &S) { return S.Start < Address; });
  return symbols()
      .drop_front(First - Symbols.begin())
      .take_while([&](const Symbol &S) { return S.Start == Address; });
}

const Symbol *Binary::symbolNamed(StringRef Name) const {
  auto It = find_if(Symbols, [&](const Symbol &S) { return S.Name == Name; });
  return It == Symbols.end() ? nullptr : &*It;
}

const Symbol *Binary::lastSymbol(uint64_t Address) const {
  auto After = partition_point(
      Symbols, [&](const Symbol &S) { return S.Start <= Address; });
  if (After == Symbols.begin() ||
      sectionAt(After[-1].Start) != sectionAt(Address))
    return nullptr;
  return &symbolsAt(After[-1].Start).front();
}

const Symbol *Binary::owner(uint64_t Address) const {
  auto It = partition_point(
      Owners, [&](const auto &O) { return O.first.end() <= Address; });
  if (It != Owners.end() && It->first.contains(Address))
    return It->second;
  return lastSymbol(Address);
}

bool Binary::isFunctionEntry(uint64_t Address) const {
  if (const Import *I = importAt(Address))
    return I->MayBeCode;
  ArrayRef<Symbol> Here = symbolsAt(Address);
  return !Here.empty() && Here.front().Kind == Symbol::Function;
}

std::string Binary::place(uint64_t Address) const {
  auto Relative = [&](StringRef Name, uint64_t Start) {
    return printable(Name) +
           (Address == Start ? "" : "+" + hex(Address - Start));
  };
  if (const Import *I = importAt(Address))
    return printable(I->Name);
  if (ArrayRef<Symbol> Here = symbolsAt(Address);
      !Here.empty() && Here.front().Kind == Symbol::Function)
    return printable(Here.front().Name);
  if (const Symbol *S = owner(Address))
    return Relative(S->Name, S->Start);
  if (const Section *S = sectionAt(Address))
    return Relative(S->Name, S->Start);
  return hex(Address);
}

} // namespace cfi::verify
