//===- Splice.h - Interposition on assembly -------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_SPLICE_H
#define CFI_REWRITE_SPLICE_H

#include "facts/StateRules.h"

namespace llvm {
class Module;
}

namespace cfi {

/// Applies this file's splices and marks its recovery points.
std::string spliceAssembly(llvm::StringRef Preprocessed,
                           llvm::StringRef SourceName, const StateRules &R);

/// Sends the calls of functions that wrap inline assembly to their
/// replacements.
void redirectWrappers(llvm::Module &M, const StateRules &R);

} // namespace cfi

#endif
