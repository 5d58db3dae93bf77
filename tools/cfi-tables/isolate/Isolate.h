//===- Isolate.h - Confine a module to what its interface gives it --------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The rest of the tool enters here. docs/lxfi.md describes the design.

#ifndef CFI_ISOLATE_ISOLATE_H
#define CFI_ISOLATE_ISOLATE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace llvm {
class Module;
}

namespace cfi {

class Facts;
struct Rules;

namespace isolate {

/// Leaves clang's flags where the plugin can compile contracts with them.
void bequeathFlags(llvm::ArrayRef<std::string> Flags);

/// Keeps the functions that have contracts from being inlined as facts are
/// taken.
void preserve(llvm::Module &M, llvm::ArrayRef<std::string> Paths);

/// Marks what optimisation must keep or would hide. Needs the unit's facts,
/// and its debug information. \p Paths are those of the annotations.
void prepare(llvm::Module &M, const Facts &Flows, const Rules &R,
             llvm::ArrayRef<std::string> Paths);

/// Checks every store and call, and puts a gate at each entry. Runs on the
/// optimised unit, before any other guard goes in.
void rewrite(llvm::Module &M, llvm::ArrayRef<std::string> Paths);

/// In an optimised unit that is not isolated, checks each pointer that it calls
/// against the modules that could have written it.
void checkKernelCalls(llvm::Module &M, const Facts &Flows, const Rules &R,
                      bool InKernel);

/// Fails unless the objects in \p Files make an isolated module.
void requireContracts(llvm::ArrayRef<std::string> Files,
                      llvm::StringRef Output);

} // namespace isolate

int importsCommand(llvm::ArrayRef<std::string> Args);
int contractsCommand(llvm::ArrayRef<std::string> Args);

} // namespace cfi

#endif
