//===- Movable.cpp - Split a linked module into fixed and movable parts ---===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A reference that leaves the movable part goes through the fixed GOT, and one
// that stays within it is made direct. Any other relocation between the parts
// would hold only at one address, and is an error. rerand_format.h describes
// the layout.
//
//===----------------------------------------------------------------------===//

#include "link/Movable.h"

#include "link/FixedPart.h"
#include "link/Got.h"
#include "rewrite/Movable.h"
#include "security/rerand/rerand_format.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringMap.h"

#include <array>
#include <map>

using namespace cfi;
using namespace llvm;
using namespace llvm::ELF;

namespace {

using Rela = MovableObject::Rela;

class Splitter {
public:
  explicit Splitter(MovableObject &Object);
  /// Returns the sections that must come last, in their order.
  SmallVector<unsigned> split();

private:
  bool isMovable(unsigned Symbol) const;
  [[noreturn]] void refuse(unsigned Section, const Rela &R,
                           const Twine &Problem) const;
  bool copyConstant(unsigned Section, Rela &R);
  Rela detach(unsigned Section, Rela R, Got &Table);
  void checkFixed(unsigned Section) const;
  void checkResolvers() const;
  void writeImage();

  MovableObject &Object;
  std::array<unsigned, RERAND_PARTS> Parts;
  unsigned Enter, Image;
  bool Keyed;
  StringMap<unsigned> GlobalBodies;
  std::map<std::pair<unsigned, int64_t>, uint64_t> Constants;
};

} // namespace

Splitter::Splitter(MovableObject &Object) : Object(Object) {
  for (auto [Index, S] : enumerate(Object.Symbols))
    if (StringRef Name = S.Name;
        S.Entry.isExternal() && Name.consume_back(RERAND_BODY_SUFFIX))
      GlobalBodies[Name] = Index;

  const StringRef Names[RERAND_PARTS] = {
      RERAND_TEXT_SECTION, RERAND_RODATA_SECTION, RERAND_FIXED_GOT_SECTION,
      RERAND_DATA_SECTION, RERAND_LOCAL_GOT_SECTION};
  for (auto [Part, Name] : enumerate(Names))
    Parts[Part] = Object.getOrAddSection(Name);
  Enter = Object.getOrAddSection(RERAND_ENTER_SECTION);
  Image = Object.getOrAddSection(RERAND_IMAGE_SECTION);
  Object.define(RERAND_IMAGE_SYMBOL, Image, 0);
  Keyed = any_of(Object.Symbols,
                 [](const auto &S) { return S.Name == RERAND_KEY_SYMBOL; });
  Object.define(RERAND_KEY_SYMBOL, Parts[RERAND_LOCAL_GOT], 0);
}

bool Splitter::isMovable(unsigned Symbol) const {
  return is_contained(Parts, Object.Symbols[Symbol].Entry.st_shndx);
}

void Splitter::refuse(unsigned Section, const Rela &R,
                      const Twine &Problem) const {
  Object.refuse(Section, R, Problem + "; add the module to RERAND_EXCLUDE");
}

/// The code generator's constants come too late to be given a section, and may
/// have no symbol. But any instruction but LEA reads only a vector's worth at
/// the place that it names, so a copy of the bytes around there will do.
bool Splitter::copyConstant(unsigned Section, Rela &R) {
  constexpr int64_t Widest = 64, Window = 3 * Widest, DisplacementSize = 4;
  constexpr char Lea = '\x8d';
  const auto &Entry = Object.Symbols[R.getSymbol(false)].Entry;
  if (Section != Parts[RERAND_TEXT] || Entry.isUndefined() ||
      Entry.isReserved() ||
      Object.Sections[Section].Contents[R.r_offset - 2] == Lea)
    return false;
  const MovableObject::Section &From = Object.Sections[Entry.st_shndx];
  int64_t Offset = Entry.st_value + R.r_addend;
  int64_t Start = std::max<int64_t>(Offset + DisplacementSize, 0) & -Widest;
  if (!StringRef(From.Name).starts_with(".rodata") ||
      Start >= int64_t(From.Contents.size()) ||
      any_of(From.Relocations, [&](const Rela &Other) {
        return Other.r_offset - (Offset + DisplacementSize) < Widest &&
               Other.getType(false) == R_X86_64_64;
      }))
    return false;

  std::string &Pool = Object.Sections[Parts[RERAND_RODATA]].Contents;
  auto [It, IsNew] = Constants.try_emplace({Entry.st_shndx, Start},
                                           alignTo(Pool.size(), Widest));
  if (IsNew) {
    Pool.resize(It->second);
    Pool.append(From.Contents, Start, Window);
  }
  R.setSymbol(Object.startOf(Parts[RERAND_RODATA]), false);
  R.r_addend = It->second + Offset - Start;
  return true;
}

/// Turns a relocation of the movable part into one that holds in any mapping.
Rela Splitter::detach(unsigned Section, Rela R, Got &Table) {
  unsigned Symbol = R.getSymbol(false), Type = R.getType(false);
  const auto &[Name, Entry] = Object.Symbols[Symbol];
  if (isMovable(Symbol)) {
    if (Type == R_X86_64_PC32 || Type == R_X86_64_PLT32)
      return R;
  } else if (Type == R_X86_64_64) {
    return R;
  } else if (Got::isUsedBy(R)) {
    return Table.load(Section, R, /*Near=*/false);
  } else if (Type == R_X86_64_PLT32) {
    if (!Entry.isExternal() || !GlobalBodies.contains(Name))
      return Table.branch(R);
    // The caller already holds a reference, so it need not pass the wrapper.
    R.setSymbol(GlobalBodies[Name], false);
    return R;
  } else if (Type == R_X86_64_PC32 && copyConstant(Section, R)) {
    return R;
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
  for (const Rela &R : S.Relocations)
    if (isMovable(R.getSymbol(false)) && !MayReferToText)
      refuse(Section, R, "keeps an address of movable code");
}

/// The kernel's linker runs a resolver before the text is mapped. The compiler
/// has kept its callees fixed, but only those of its own unit.
void Splitter::checkResolvers() const {
  for (const auto &[Name, Entry] : Object.Symbols) {
    if (Entry.getType() != STT_GNU_IFUNC || Entry.isUndefined())
      continue;
    for (const Rela &R : Object.Sections[Entry.st_shndx].Relocations)
      if (R.r_offset - Entry.st_value < Entry.st_size &&
          R.getType(false) == R_X86_64_PLT32 &&
          GlobalBodies.contains(Object.Symbols[R.getSymbol(false)].Name))
        refuse(Entry.st_shndx, R, "calls movable code before it is mapped");
  }
}

void Splitter::writeImage() {
  rerand_image Contents = {};
  Contents.ri_version = RERAND_FORMAT_VERSION;
  Contents.ri_keyed = Keyed;
  for (auto [Part, Section] : enumerate(Parts)) {
    Contents.ri_parts[Part].re_size = Object.Sections[Section].Contents.size();
    Object.relocate(Image,
                    offsetof(rerand_image, ri_parts) +
                        Part * sizeof(rerand_extent) +
                        offsetof(rerand_extent, re_start),
                    R_X86_64_64, Object.startOf(Section), 0);
  }
  Object.Sections[Image].Contents.assign(
      reinterpret_cast<const char *>(&Contents), sizeof(Contents));
  Object.padToPages(Image, 0);
}

SmallVector<unsigned> Splitter::split() {
  for (unsigned Section : seq<unsigned>(Object.Sections.size()))
    if (!is_contained(Parts, Section))
      checkFixed(Section);
  checkResolvers();

  unsigned Text = Parts[RERAND_TEXT];
  std::string &Code = Object.Sections[Text].Contents;
  Code.resize(alignTo(Code.size(), sizeof(uint64_t)), MovableObject::Trap);
  Object.define("__rerand_plt", Text, Code.size());
  Got Table(Object, Parts[RERAND_FIXED_GOT], Text);
  for (unsigned Section : {Text, Parts[RERAND_RODATA], Parts[RERAND_DATA]}) {
    std::vector<Rela> &Relocations = Object.Sections[Section].Relocations;
    for (const Rela &R : std::exchange(Relocations, {}))
      Relocations.push_back(detach(Section, R, Table));
  }

  // The linker's own mapping must never run or be written. Nor may fbt or kinst
  // plant a breakpoint in the text, which they would not recognise at another
  // address.
  for (unsigned Section : Parts)
    Object.Sections[Section].Header.sh_flags = SHF_ALLOC;
  for (auto &[Name, Entry] : Object.Symbols)
    if (Entry.st_shndx == Text && Entry.getType() == STT_FUNC)
      Entry.setType(STT_NOTYPE);

  Object.padToPages(Enter, MovableObject::Trap);
  for (unsigned Section : Parts)
    Object.padToPages(Section, Section == Text ? MovableObject::Trap : 0);
  writeImage();

  // Loaders place sections in the order of their headers.
  SmallVector<unsigned> Last = {Enter, Image};
  append_range(Last, Parts);
  return Last;
}

static void recordReason(MovableObject &Object, StringRef Reason) {
  if (Object.findSection(RERAND_TEXT_SECTION))
    fatal("the module has movable code; compile its C files with --pinned");
  if (Reason.empty() || Reason.size() >= RERAND_PINNED_SIZE)
    fatal("--pinned=REASON needs a reason of 1 to " +
          Twine(RERAND_PINNED_SIZE - 1) + " bytes");
  std::string &Contents =
      Object.Sections[Object.getOrAddSection(RERAND_PINNED_SECTION)].Contents;
  Contents = Reason;
  Contents.resize(alignTo(Reason.size() + 1, sizeof(uint64_t)));
}

void cfi::layOutModule(StringRef Path,
                       const std::optional<std::string> &Pinned) {
  MovableObject Object(Path);
  if (Object.findSection(RERAND_PLT_SECTION))
    fatal("an input is a finished module; link its objects instead");
  // Debuggers and fbt would take these for functions and variables.
  Object.mergeAliases(GotAliasPrefix);
  SmallVector<unsigned> Last;
  if (Pinned)
    recordReason(Object, *Pinned);
  else if (!Object.findSection(RERAND_TEXT_SECTION))
    fatal("the module has no movable code; compile its C files with --movable");
  else
    Last = Splitter(Object).split();
  detachFixedPart(Object, ArrayRef(Last).take_back(RERAND_PARTS));

  // libdtrace takes a module's code to lie between .text and .data, and an
  // empty .text to be at 0. It would also count the note, which is never
  // loaded.
  if (unsigned Text = Object.getOrAddSection(".text");
      Object.Sections[Text].Contents.empty()) {
    // These traps hold a zero, since kldxref reads a string from this page for
    // a driver, such as mpr, that describes its flags as a pointer.
    const std::string Traps("\x0f\xb9\x00\xcc", 4); // ud1; int3
    while (Object.Sections[Text].Contents.size() < RERAND_PAGE_SIZE)
      Object.Sections[Text].Contents += Traps;
    Object.padToPages(Text, MovableObject::Trap);
  }
  for (StringRef Name : {".data", ".note.gnu.build-id"})
    if (unsigned Index = Object.findSection(Name))
      Last.push_back(Index);

  ScratchFile Output("ko", Path);
  Output.write(std::move(Object).serialize(Last));
  Output.renameTo(Path);
}
