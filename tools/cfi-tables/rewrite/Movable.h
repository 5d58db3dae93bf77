//===- Movable.h - Compile a unit of a module that moves ------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_MOVABLE_H
#define CFI_REWRITE_MOVABLE_H

#include <string>
#include <vector>

namespace llvm {
class Module;
}

namespace cfi {

/// Starts the second name of a symbol that code reaches through the GOT.
constexpr char GotAliasPrefix[] = ".Lgot.";

/// The clang options that a movable or pinned unit needs, to follow the user's.
std::vector<std::string> movableFlags();

/// Puts the unit's code in the movable part, behind wrappers in the fixed part.
/// Must run after every pass that adds a function or takes an address.
/// \p Release is FreeBSD's major version, or 0 for the newest.
void makeMovable(llvm::Module &M, bool BorrowsStacks, unsigned Release);

/// Leaves all of the unit in the fixed part, which can load anywhere.
void makePinned(llvm::Module &M);

} // namespace cfi

#endif
