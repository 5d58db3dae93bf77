//===- AsmAddresses.h - Make an assembly file position-independent --------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_ASMADDRESSES_H
#define CFI_REWRITE_ASMADDRESSES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace cfi {

/// Returns \p Source with its own symbols addressed relative to %rip, and the
/// others through the GOT. The link refuses whatever this has to leave.
std::string makePositionIndependent(llvm::StringRef Source,
                                    llvm::StringRef SourceName,
                                    llvm::ArrayRef<std::string> IncludeDirs);

} // namespace cfi

#endif
