//===- Draft.h - A first contract for a function that has none ------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_ISOLATE_DRAFT_H
#define CFI_ISOLATE_DRAFT_H

#include <string>

namespace llvm {
class Function;
}

namespace cfi::isolate {

/// From the debug information of a declaration, with \v for each new line.
std::string draft(const llvm::Function &F);

} // namespace cfi::isolate

#endif
