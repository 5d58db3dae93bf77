//===- Movable.h - Split a linked module into fixed and movable parts -----===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_LINK_MOVABLE_H
#define CFI_LINK_MOVABLE_H

#include "llvm/ADT/StringRef.h"

namespace cfi {

/// Rewrites the output of `ld -r` in place, giving it GOTs and the layout of
/// rerand_format.h. Fails if anything ties the movable part to an address.
void splitMovable(llvm::StringRef Path);

} // namespace cfi

#endif
