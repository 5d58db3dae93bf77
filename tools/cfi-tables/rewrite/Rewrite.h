//===- Rewrite.h - Changes to a unit's bitcode ----------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// None depends on the policy, so a unit is compiled once, whatever it is later
// linked with.

#ifndef CFI_REWRITE_REWRITE_H
#define CFI_REWRITE_REWRITE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/ValueHandle.h"

namespace llvm {
class Module;
}

namespace cfi {

class Facts;
struct Function;
struct Options;
struct Rules;

/// Applies the interpositions meant for this unit, before its facts are taken.
void interpose(llvm::Module &M, const Rules &R);
/// Records the types at both ends of each interposition, for the link to check.
void describeInterpositions(const llvm::Module &M, const Rules &R, Facts &Out);

/// Sends each indirect call through its thunk, and drops from \p Out the sites
/// that optimisation removed, but for those \p Lent to other units.
void guardCalls(llvm::Module &M, Facts &Out, llvm::DenseSet<uint32_t> Lent);

/// Makes room for indexes and marks the functions whose address is still
/// taken. \p Globals follows each of Facts::Functions through optimisation.
void markTargets(llvm::Module &M, Facts &Out,
                 llvm::ArrayRef<llvm::WeakTrackingVH> Globals);

/// Leaves no indirect jump but through a bounded, read-only table, and with
/// \p OnlyCompare none at all.
void guardJumps(llvm::Module &M, bool OnlyCompare);

/// Has the code generator mark each call and check each return, and encrypt the
/// return addresses of movable code, as \p O asks. This must come last.
void guardReturns(llvm::Module &M, Facts &Out, const Options &O);

} // namespace cfi

#endif
