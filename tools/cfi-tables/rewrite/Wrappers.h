//===- Wrappers.h - The ways into a module that moves ---------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_WRAPPERS_H
#define CFI_REWRITE_WRAPPERS_H

#include "llvm/ADT/StringRef.h"

namespace llvm {
class Function;
class Use;
} // namespace llvm

namespace cfi {

bool isCallee(const llvm::Use &U);

/// Why \p F cannot have the wrapper that it needs, or nothing.
llvm::StringRef wrapperObstacle(const llvm::Function &F);

/// If \p Body can be reached from outside its unit, gives its identity to a new
/// wrapper called \p Name, and leaves it its direct calls.
void wrap(llvm::Function &Body, llvm::StringRef Name);

} // namespace cfi

#endif
