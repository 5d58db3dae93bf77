//===- Movable.cpp - Split a linked module into fixed and movable parts ---===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The kernel's linker makes no GOT or PLT, so they are made here, out of the
// relocations that it does know. A reference that leaves the movable part goes
// to a slot of the fixed GOT, and a call to another unit's function to a slot
// of the local GOT. Any other relocation between the parts would hold only at
// one address, and is an error. rerand_format.h describes the layout.
//
//===----------------------------------------------------------------------===//

#include "link/Movable.h"

#include "link/MovableObject.h"
#include "security/rerand/rerand_format.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Object/ELF.h"

#include <array>
#include <map>

using namespace cfi;
using namespace llvm;
using namespace llvm::ELF;

namespace {

using Rela = MovableObject::ELFT::Rela;

/// A symbol's index and an offset from it.
using Address = std::pair<unsigned, int64_t>;

class Splitter {
public:
  explicit Splitter(StringRef Path);
  std::string split() &&;

private:
  bool isMovable(unsigned Symbol) const;
  std::string describe(unsigned Section, uint64_t Offset) const;
  [[noreturn]] void refuse(unsigned Section, const Rela &R,
                           const Twine &Problem) const;
  Address slotFor(Address Target);
  Address stubFor(Address Target);
  Rela detach(unsigned Section, Rela R);
  void checkFixed(unsigned Section) const;
  void padToPages(unsigned Section, char Filler);
  void writeImage();

  MovableObject Object;
  std::array<unsigned, RERAND_PARTS> Parts, PartSymbols;
  unsigned Enter, Image;
  StringMap<unsigned> GlobalBodies;
  std::map<Address, Address> Slots, Stubs;
};

} // namespace

/// A displacement counts from the end of its instruction.
constexpr int64_t DisplacementSize = 4;
constexpr char Trap = '\xcc';

static bool usesGot(const Rela &R) {
  return is_contained(
      {R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX},
      R.getType(false));
}

Splitter::Splitter(StringRef Path) : Object(Path) {
  if (!Object.findSection(RERAND_TEXT_SECTION))
    fatal("the module has no movable code; compile its C files with --movable");
  if (Object.findSection(RERAND_IMAGE_SECTION))
    fatal("an input is a finished movable module; link its objects instead");

  for (auto [Index, S] : enumerate(Object.Symbols))
    if (StringRef Name = S.Name;
        S.Entry.isExternal() && Name.consume_back(RERAND_BODY_SUFFIX))
      GlobalBodies[Name] = Index;

  const StringRef Names[RERAND_PARTS] = {
      RERAND_TEXT_SECTION, RERAND_RODATA_SECTION, RERAND_FIXED_GOT_SECTION,
      RERAND_DATA_SECTION, RERAND_LOCAL_GOT_SECTION};
  for (auto [Part, Name] : enumerate(Names)) {
    Parts[Part] = Object.getOrAddSection(Name);
    // A symbol with a name would be reported in place of the first function.
    auto Own = find_if(Object.Symbols, [&, In = Parts[Part]](const auto &S) {
      return S.Entry.getType() == STT_SECTION && S.Entry.st_shndx == In;
    });
    PartSymbols[Part] =
        Own != Object.Symbols.end()
            ? Own - Object.Symbols.begin()
            : Object.define(("__rerand_" + Name.rsplit('.').second).str(),
                            Parts[Part], 0);
  }
  Enter = Object.getOrAddSection(RERAND_ENTER_SECTION);
  Image = Object.getOrAddSection(RERAND_IMAGE_SECTION);
  Object.define(RERAND_IMAGE_SYMBOL, Image, 0);
}

bool Splitter::isMovable(unsigned Symbol) const {
  return is_contained(Parts, Object.Symbols[Symbol].Entry.st_shndx);
}

/// The function or variable at a place, or else the section's name.
std::string Splitter::describe(unsigned Section, uint64_t Offset) const {
  for (const auto &[Name, Entry] : Object.Symbols)
    if (Entry.st_shndx == Section && Offset - Entry.st_value < Entry.st_size)
      return Name + "+0x" + utohexstr(Offset - Entry.st_value, true);
  return Object.Sections[Section].Name + "+0x" + utohexstr(Offset, true);
}

void Splitter::refuse(unsigned Section, const Rela &R,
                      const Twine &Problem) const {
  const auto &[Name, Entry] = Object.Symbols[R.getSymbol(false)];
  fatal(describe(Section, R.r_offset) + ": " +
        object::getELFRelocationTypeName(EM_X86_64, R.getType(false)) +
        " against " +
        (Entry.getType() == STT_SECTION ? Object.Sections[Entry.st_shndx].Name
                                        : Name) +
        " " + Problem + "; build this module without --movable");
}

Address Splitter::slotFor(Address Target) {
  auto [It, IsNew] = Slots.try_emplace(Target);
  if (IsNew) {
    auto Got = isMovable(Target.first) ? RERAND_LOCAL_GOT : RERAND_FIXED_GOT;
    std::string &Contents = Object.Sections[Parts[Got]].Contents;
    It->second = {PartSymbols[Got], Contents.size()};
    Object.relocate(Parts[Got], Contents.size(), R_X86_64_64, Target.first,
                    Target.second);
    Contents.append(sizeof(uint64_t), '\0');
  }
  return It->second;
}

/// A stub changes no register, so it can also lead to a CFI thunk.
Address Splitter::stubFor(Address Target) {
  constexpr char JumpThroughSlot[] = {'\xff', '\x25', 0, 0, 0, 0, Trap, Trap};
  auto [It, IsNew] = Stubs.try_emplace(Target);
  if (IsNew) {
    auto [Got, Offset] = slotFor(Target);
    std::string &Text = Object.Sections[Parts[RERAND_TEXT]].Contents;
    It->second = {PartSymbols[RERAND_TEXT], Text.size()};
    Object.relocate(Parts[RERAND_TEXT], Text.size() + 2, R_X86_64_PC32, Got,
                    Offset - DisplacementSize);
    Text.append(JumpThroughSlot, sizeof(JumpThroughSlot));
  }
  return It->second;
}

/// Turns a relocation of the movable part into one that stays within it.
Rela Splitter::detach(unsigned Section, Rela R) {
  unsigned Symbol = R.getSymbol(false), Type = R.getType(false);
  auto Redirect = [&](Address To, int64_t Addend) {
    R.setSymbolAndType(To.first, R_X86_64_PC32, false);
    R.r_addend = To.second + Addend;
    return R;
  };

  if (isMovable(Symbol)) {
    if (Type == R_X86_64_PC32 || Type == R_X86_64_PLT32)
      return R;
  } else if (usesGot(R)) {
    return Redirect(slotFor({Symbol, 0}), R.r_addend);
  } else if (Type == R_X86_64_PLT32) {
    // The caller already holds a reference, so it need not pass the wrapper.
    const auto &[Name, Entry] = Object.Symbols[Symbol];
    if (Entry.isExternal() && GlobalBodies.contains(Name))
      Symbol = GlobalBodies[Name];
    return Redirect(stubFor({Symbol, R.r_addend + DisplacementSize}),
                    -DisplacementSize);
  }
  refuse(Section, R, "ties movable code to one address");
}

void Splitter::checkFixed(unsigned Section) const {
  const MovableObject::Section &S = Object.Sections[Section];
  if (!(S.Header.sh_flags & SHF_ALLOC))
    return;
  // These only describe or patch the text, and the linker's mapping of it will
  // do for that: DTrace writes a relative jump to the shared pages.
  bool MayReferToText = Section == Enter || S.Name == ".eh_frame" ||
                        S.Name == "set_sdt_tracepoint_set";
  for (const Rela &R : S.Relocations) {
    if (usesGot(R))
      refuse(Section, R, "needs a GOT, which the fixed part lacks");
    if (isMovable(R.getSymbol(false)) && !MayReferToText)
      refuse(Section, R, "keeps an address of movable code");
  }
}

void Splitter::padToPages(unsigned Section, char Filler) {
  MovableObject::Section &S = Object.Sections[Section];
  // The kernel's linker does not place an empty section, or its symbols.
  size_t Size = std::max<size_t>(S.Contents.size(), 1);
  S.Contents.resize(alignTo(Size, RERAND_PAGE_SIZE), Filler);
  S.Header.sh_addralign = RERAND_PAGE_SIZE;
}

void Splitter::writeImage() {
  rerand_image Contents = {};
  Contents.ri_version = RERAND_FORMAT_VERSION;
  Contents.ri_nlocal =
      Object.Sections[Parts[RERAND_LOCAL_GOT]].Relocations.size();
  for (auto [Part, Section] : enumerate(Parts)) {
    Contents.ri_parts[Part].re_size = Object.Sections[Section].Contents.size();
    Object.relocate(Image,
                    offsetof(rerand_image, ri_parts) +
                        Part * sizeof(rerand_extent) +
                        offsetof(rerand_extent, re_start),
                    R_X86_64_64, PartSymbols[Part], 0);
  }
  Object.Sections[Image].Contents.assign(
      reinterpret_cast<const char *>(&Contents), sizeof(Contents));
  padToPages(Image, 0);
}

std::string Splitter::split() && {
  for (unsigned Section : seq<unsigned>(Object.Sections.size()))
    if (!is_contained(Parts, Section))
      checkFixed(Section);

  unsigned Text = Parts[RERAND_TEXT];
  std::string &Code = Object.Sections[Text].Contents;
  Code.resize(alignTo(Code.size(), sizeof(uint64_t)), Trap);
  Object.define("__rerand_plt", Text, Code.size());
  for (unsigned Section : {Text, Parts[RERAND_RODATA]}) {
    std::vector<Rela> &Relocations = Object.Sections[Section].Relocations;
    for (const Rela &R : std::exchange(Relocations, {}))
      Relocations.push_back(detach(Section, R));
  }

  // The linker's own mapping of the text must never run. Nor may fbt or kinst
  // plant a breakpoint in it, which they would not recognise at another
  // address.
  Object.Sections[Text].Header.sh_flags = SHF_ALLOC;
  for (auto &[Name, Entry] : Object.Symbols)
    if (Entry.st_shndx == Text && Entry.getType() == STT_FUNC)
      Entry.setType(STT_NOTYPE);

  // -fPIC leaves constant pointers writable, for a run-time linker to protect.
  for (auto [Index, S] : enumerate(Object.Sections)) {
    if (StringRef(S.Name).starts_with(".data.rel.ro")) {
      S.Header.sh_flags = SHF_ALLOC;
      padToPages(Index, 0);
    }
  }

  padToPages(Enter, Trap);
  for (unsigned Section : Parts)
    padToPages(Section, Section == Text ? Trap : 0);
  writeImage();

  // Loaders place sections in the order of their headers.
  SmallVector<unsigned> Last = {Enter, Image};
  append_range(Last, Parts);
  return std::move(Object).serialize(Last);
}

void cfi::splitMovable(StringRef Path) {
  ScratchFile Output("ko", Path);
  Output.write(Splitter(Path).split());
  Output.renameTo(Path);
}
