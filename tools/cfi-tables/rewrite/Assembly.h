//===- Assembly.h - Guard the indirect transfers of an assembly file ------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_ASSEMBLY_H
#define CFI_REWRITE_ASSEMBLY_H

#include "facts/Rules.h"

#include "support/Options.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace cfi {

/// Returns \p Preprocessed with its indirect calls and jumps guarded and its
/// facts appended. Every other byte, and every line number, stays as it was.
std::string rewriteAssembly(llvm::StringRef Preprocessed,
                            llvm::StringRef SourceName,
                            llvm::ArrayRef<std::string> IncludeDirs,
                            const Rules &R, const Options &O);

} // namespace cfi

#endif
