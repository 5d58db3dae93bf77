//===- FixedPart.h - Let a module's fixed part load anywhere --------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_LINK_FIXEDPART_H
#define CFI_LINK_FIXEDPART_H

#include "link/MovableObject.h"

namespace cfi {

/// Gives every section but the \p Movable ones a GOT and a PLT, and fails if
/// one would still have to be near the kernel. A module with a vendor's object
/// has to be, and gets only the GOT.
void detachFixedPart(MovableObject &Object, llvm::ArrayRef<unsigned> Movable);

} // namespace cfi

#endif
