//===- Renames.h - Functions that the assembler or the linker renames -----===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The compiler takes two names for two functions. These passes join the
// parameters and results of those that later turn out to be one.

#ifndef CFI_FACTS_RENAMES_H
#define CFI_FACTS_RENAMES_H

#include "facts/Facts.h"

#include "llvm/ADT/ArrayRef.h"

namespace llvm {
class Module;
} // namespace llvm

namespace cfi {

/// For the aliases in a unit's top-level assembly, such as __weak_reference's.
void addAssemblerAliases(const llvm::Module &M, Facts &Out);

/// For each --wrap among a linker's arguments.
void addWrappers(llvm::ArrayRef<std::string> Arguments, Facts &All);

} // namespace cfi

#endif
