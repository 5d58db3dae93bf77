//===- Wrappers.h - The ways into a module that moves ---------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_WRAPPERS_H
#define CFI_REWRITE_WRAPPERS_H

#include "llvm/ADT/StringRef.h"

namespace llvm {
class Function;
class Module;
class Use;
} // namespace llvm

namespace cfi {

bool isCallee(const llvm::Use &U);

/// Rewrites what ties a function to its caller's frame: variable arguments,
/// longjmp and __builtin_return_address. Runs before any function is wrapped.
void prepareForWrappers(llvm::Module &M);

/// Whether \p F was made to call longjmp, which it must do from the fixed part.
bool isJumpThunk(const llvm::Function &F);

/// Why \p F cannot have a wrapper or an encrypted return address, or nothing.
llvm::StringRef wrapperObstacle(const llvm::Function &F);

/// If \p Body can be reached from outside its unit, gives its identity to a new
/// wrapper called \p Name, and leaves it its direct calls. Takes the functions
/// in the module's order.
void wrap(llvm::Function &Body, llvm::StringRef Name, bool BorrowsStack,
          unsigned Release);

} // namespace cfi

#endif
