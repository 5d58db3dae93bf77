//===- Movable.h - Split a linked module into fixed and movable parts -----===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_LINK_MOVABLE_H
#define CFI_LINK_MOVABLE_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace cfi {

/// Rewrites the output of `ld -r` in place, giving it GOTs and the layout of
/// rerand_format.h. Fails if anything ties it to an address. A module with a
/// reason to be \p Pinned has only a fixed part.
void layOutModule(llvm::StringRef Path,
                  const std::optional<std::string> &Pinned);

} // namespace cfi

#endif
