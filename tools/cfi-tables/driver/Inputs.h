//===- Inputs.h - What the commands check about their inputs --------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_DRIVER_INPUTS_H
#define CFI_DRIVER_INPUTS_H

#include "support/Options.h"

#include "llvm/ADT/StringRef.h"

namespace cfi {

/// Parses a command's arguments. A program also gets the C library's rules.
Options commandOptions(llvm::ArrayRef<std::string> Args);

/// Fails if \p Path is LLVM bitcode, which has lost what the analysis needs.
void refuseBitcode(llvm::StringRef Path);

/// Replaces this process by one of LLVM's programs.
[[noreturn]] void become(llvm::StringRef Program,
                         llvm::ArrayRef<std::string> Args);

} // namespace cfi

#endif
