//===- Relocations.cpp - Does to a binary what its loader will ------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A module has relocations for all of its sections, a program has dynamic ones,
// and the kernel has dynamic ones for its ifuncs, in its text too.

#include "support/Diagnostics.h"
#include "verify/Binary.h"

#include "llvm/Support/Endian.h"

using namespace llvm;
using namespace llvm::ELF;

namespace cfi::verify {

/// Far enough apart that a field of one import is not taken for the next.
constexpr uint64_t ImportSpacing = 1024;

const Import *Binary::importAt(uint64_t Address) const {
  uint64_t Offset = Address - ImportBase;
  if (Offset % ImportSpacing || Offset / ImportSpacing >= Imports.size())
    return nullptr;
  return &Imports[Offset / ImportSpacing];
}

/// An ifunc is known by its \p Resolver, since it may have several names.
uint64_t Binary::import(uint64_t Resolver, Import What) {
  auto [It, New] =
      ImportAddresses.try_emplace({Resolver, Resolver ? "" : What.Name},
                                  ImportBase + Imports.size() * ImportSpacing);
  What.Address = It->second;
  What.Resolver = Resolver;
  if (New)
    Imports.push_back(What);
  return It->second;
}

/// The loader of a movable module builds its GOTs, and write-protects them.
uint64_t Binary::gotSlot(uint64_t Value) {
  Section &Got = Sections.back();
  auto [It, New] = GotSlots.try_emplace(Value, Got.end());
  if (New) {
    Got.Size += sizeof(Value);
    Got.Bytes.resize(Got.Size);
    support::endian::write64le(&Got.Bytes[It->second - Got.Start], Value);
  }
  return It->second;
}

uint64_t Binary::resolve(const File &Elf, const File::Elf_Shdr &Table,
                         const File::Elf_Rela &Relocation) {
  if (!Relocation.getSymbol(false))
    return 0;
  const File::Elf_Shdr *Entries = check(Elf.getSection(Table.sh_link), Path);
  const File::Elf_Sym &Entry =
      *check(Elf.getRelocationSymbol(Relocation, Entries), Path);
  std::optional<uint64_t> Address = addressOf(Entry);
  if (Entry.isUndefined() && Relocation.getType(false) == R_X86_64_JUMP_SLOT)
    Address.reset();
  if (Address && Entry.getType() != STT_GNU_IFUNC)
    return *Address;
  StringRef Names = check(Elf.getStringTableForSymtab(*Entries), Path);
  return import(Address.value_or(0), {check(Entry.getName(Names), Path),
                                      Entry.getType() != STT_OBJECT});
}

void Binary::apply(const File &Elf, const File::Elf_Shdr &Table,
                   const File::Elf_Rela &Relocation) {
  uint64_t Place = Relocation.r_offset;
  if (isRelocatable())
    Place += *SectionStarts[Table.sh_info];
  uint64_t Addend = Relocation.r_addend;
  auto Target = [&] { return resolve(Elf, Table, Relocation); };
  auto Store = [&](uint64_t Value, size_t Size) {
    ArrayRef<uint8_t> Bytes = bytes(Place, Size);
    if (Bytes.empty())
      refuse("a relocation at " + hex(Relocation.r_offset) +
             " is outside its section");
    std::memcpy(const_cast<uint8_t *>(Bytes.data()), &Value, Size);
    if (Size == sizeof(Value))
      Pointers.push_back(Value);
  };

  switch (uint32_t Type = Relocation.getType(false)) {
  case R_X86_64_64:
  case R_X86_64_GLOB_DAT:
  case R_X86_64_JUMP_SLOT:
    return Store(Target() + Addend, 8);
  case R_X86_64_32:
  case R_X86_64_32S:
    return Store(Target() + Addend, 4);
  case R_X86_64_PC32:
  case R_X86_64_PLT32:
    return Store(Target() + Addend - Place, 4);
  case R_X86_64_PC64:
    return Store(Target() + Addend - Place, 8);
  case R_X86_64_GOTPCREL:
  case R_X86_64_GOTPCRELX:
  case R_X86_64_REX_GOTPCRELX:
    return Store(gotSlot(Target()) + Addend - Place, 4);
  case R_X86_64_RELATIVE:
    return Store(Addend, 8);
  case R_X86_64_IRELATIVE: {
    ArrayRef<Symbol> Names = symbolsAt(Addend);
    return Store(import(Addend, {Names.empty() ? "(ifunc)" : Names[0].Name}),
                 8);
  }
  // The loader picks these values; none of them is the address of our code.
  case R_X86_64_TLSDESC:
    return Store(import(0, {"(TLS resolver)"}), 8);
  case R_X86_64_DTPMOD64:
  case R_X86_64_DTPOFF64:
  case R_X86_64_TPOFF64:
    return Store(import(0, {"(TLS offset)", false}), 8);
  case R_X86_64_COPY:
  case R_X86_64_NONE:
    return;
  default:
    refuse("no loader supports relocation " + Elf.getRelocationTypeName(Type) +
           " at " + place(Place) + "; name a linked binary");
  }
}

void Binary::relocate(const File &Elf) {
  for (const File::Elf_Shdr &Table : check(Elf.sections(), Path)) {
    bool Applies = isRelocatable() ? Table.sh_info < SectionStarts.size() &&
                                         SectionStarts[Table.sh_info]
                                   : (Table.sh_flags & SHF_ALLOC) != 0;
    if (!Applies)
      continue;
    if (Table.sh_type == SHT_REL)
      refuse("relocations without addends are not used on amd64");
    if (Table.sh_type == SHT_RELA)
      for (const File::Elf_Rela &Relocation : check(Elf.relas(Table), Path))
        apply(Elf, Table, Relocation);
    // Packed relocations add the base, which is 0 here.
    if (Table.sh_type == SHT_RELR)
      for (const auto &Packed : Elf.decode_relrs(check(Elf.relrs(Table), Path)))
        Pointers.push_back(read<uint64_t>(Packed.r_offset).value_or(0));
  }

  if (Elf.getHeader().e_type == ET_EXEC)
    for (const Section &S : Sections)
      for (uint64_t I = -S.Start % 8; !S.Executable && I + 8 <= S.Bytes.size();
           I += 8)
        Pointers.push_back(support::endian::read64le(&S.Bytes[I]));
}

} // namespace cfi::verify
