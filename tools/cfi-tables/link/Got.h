//===- Got.h - The GOT and PLT of one part of a module --------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_LINK_GOT_H
#define CFI_LINK_GOT_H

#include "link/MovableObject.h"

#include <map>

namespace cfi {

/// Each function gives what should replace a relocation of the part's code.
class Got {
public:
  using Rela = MovableObject::Rela;

  /// Slots and stubs are added at the ends of these sections.
  Got(MovableObject &Object, unsigned SlotSection, unsigned StubSection);

  static bool isUsedBy(const Rela &R);

  /// For a use of the GOT in \p Section. If the symbol is \p Near, a load of
  /// its address is relaxed to an LEA.
  Rela load(unsigned Section, const Rela &R, bool Near);
  /// For a call or a jump, which then goes through a stub.
  Rela branch(const Rela &R);

private:
  /// A symbol's index and an offset from it.
  using Address = std::pair<unsigned, int64_t>;

  uint64_t slotFor(Address Target);

  MovableObject &Object;
  const unsigned SlotSection, StubSection;
  const bool Retpoline;
  std::map<Address, uint64_t> Slots, Stubs;
};

} // namespace cfi

#endif
