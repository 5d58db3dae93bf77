//===- Trace.h - The facts that a finished binary keeps -------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SOLVE_TRACE_H
#define CFI_SOLVE_TRACE_H

#include "facts/Facts.h"

#include "llvm/ADT/ArrayRef.h"

namespace cfi {

/// Adds the facts in an object, a binary, or the binary's debug file. Returns
/// false if there are none.
bool findFacts(Facts &All, llvm::StringRef Path);

/// The facts of all the files, with one record per function. Fails if a file
/// has none.
Facts readFacts(llvm::ArrayRef<std::string> Paths);

} // namespace cfi

#endif
