//===- FixedPart.cpp - Let a module's fixed part load anywhere ------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Afterwards a relocation either stores 64 bits, or spans two sections that the
// kernel's linker keeps together.
//
//===----------------------------------------------------------------------===//

#include "link/FixedPart.h"

#include "link/Got.h"
#include "security/cfi/cfi_door.h"
#include "security/rerand/rerand_format.h"

#include "llvm/ADT/Sequence.h"

using namespace cfi;
using namespace llvm;
using namespace llvm::ELF;

/// Whether the symbol's value is an address within the module as it is loaded.
static bool isNear(const MovableObject &Object, unsigned Symbol) {
  const auto &Entry = Object.Symbols[Symbol].Entry;
  // The linker moves these two sections into the kernel's own.
  return Entry.isDefined() && !Entry.isAbsolute() &&
         Entry.getType() != STT_GNU_IFUNC &&
         !is_contained({"set_pcpu", "set_vnet"},
                       Object.Sections[Entry.st_shndx].Name);
}

static bool holdsAnywhere(const MovableObject &Object, const Got::Rela &R) {
  switch (R.getType(false)) {
  case R_X86_64_NONE:
  case R_X86_64_64:
    return true;
  case R_X86_64_PC32:
  case R_X86_64_PLT32:
    return isNear(Object, R.getSymbol(false));
  default:
    return Object.Symbols[R.getSymbol(false)].Entry.isAbsolute();
  }
}

void cfi::detachFixedPart(MovableObject &Object, ArrayRef<unsigned> Movable) {
  bool Anywhere = !Object.findSection(CFI_MIXED_SECTION);
  unsigned Count = Object.Sections.size();
  unsigned Slots = Object.getOrAddSection(Anywhere ? RERAND_ANYWHERE_SECTION
                                                   : ".rerand.near");
  unsigned Stubs = Object.getOrAddSection(RERAND_PLT_SECTION);
  Got Table(Object, Slots, Stubs);

  for (unsigned Section : seq(Count)) {
    MovableObject::Section &S = Object.Sections[Section];
    if (!(S.Header.sh_flags & SHF_ALLOC) || is_contained(Movable, Section))
      continue;
    for (Got::Rela &R : S.Relocations) {
      if (Got::isUsedBy(R))
        R = Table.load(Section, R, isNear(Object, R.getSymbol(false)));
      else if (!Anywhere || holdsAnywhere(Object, R))
        continue;
      else if (R.getType(false) == R_X86_64_PLT32)
        R = Table.branch(R);
      else
        Object.refuse(Section, R,
                      "ties the module to the kernel's 2 GB; use the symbol's "
                      "GOT entry, or add the module to RERAND_NEAR");
    }
    // -fPIC leaves constant pointers writable, for a run-time linker to
    // protect.
    if (StringRef(S.Name).starts_with(".data.rel.ro")) {
      S.Header.sh_flags = SHF_ALLOC;
      Object.padToPages(Section, 0);
    }
  }
  Object.Sections[Stubs].Header.sh_flags |= SHF_EXECINSTR;
  Object.padToPages(Stubs, MovableObject::Trap);
  Object.padToPages(Slots, 0);
}
