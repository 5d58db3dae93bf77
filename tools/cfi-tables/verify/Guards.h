//===- Guards.h - The code sequences that make a transfer safe ------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Each matcher proves that a sequence, if entered at its start, transfers only
// to a member of a read-only table. Audit proves that nothing enters elsewhere.

#ifndef CFI_VERIFY_GUARDS_H
#define CFI_VERIFY_GUARDS_H

#include "verify/Image.h"
#include "verify/Scan.h"

namespace cfi::verify {

constexpr llvm::StringLiteral MissSymbol = "__cfi_miss";
/// The two routines that search the pairs, for a check of a return.
constexpr llvm::StringLiteral ReturnSearch = "__cfi_return_miss",
                              JumpSearch = "__cfi_jump_miss";

/// Contiguous instructions that end in indirect jumps or a return.
struct Guard : Range {
  /// The branches that may stay inside, or go on to __cfi_miss.
  std::vector<uint64_t> OwnBranches;
  /// The indirect jumps and returns that it checks, unless it is a switch.
  std::vector<uint64_t> Transfers;
  /// A switch's table, and where a switch or a wrapper leads.
  Range Table;
  std::vector<uint64_t> Cases;
  /// Why the sequence is no guard; empty if it is one.
  std::string Problem;
};

class GuardMatcher {
public:
  GuardMatcher(const Binary &B, const Decoder &D, const Scan &Code);

  Guard thunk(const TargetSet &Set) const;
  /// \p Pairs is the word that points to the table of pairs.
  Guard routine(const Symbol &S, uint64_t Pairs) const;
  /// Nothing if the jump does not resemble a switch's.
  std::optional<Guard> switchJump(const Instruction &Jump) const;
  /// Nothing if the call does not resemble a wrapper's into movable text.
  std::optional<Guard> movableEntry(const Instruction &Call) const;

  /// The word that a near call or jump takes its target from, if its address
  /// is fixed.
  std::optional<uint64_t> slotOf(const Instruction &I) const;
  /// Where a transfer goes, if it is direct or through a read-only slot.
  std::optional<uint64_t> destination(const Instruction &I) const;
  /// Whether the address is that of the named routine, or a module's import.
  bool isRoutine(uint64_t Address, llvm::StringRef Name) const;
  /// The name of the routine there, for guards alone to enter; or empty.
  llvm::StringRef routineAt(uint64_t Address) const;

private:
  std::optional<uint64_t> comparand(const Instruction &I) const;
  Instruction before(const Instruction &I) const;

  const Binary &B;
  const Decoder &D;
  const Scan &Code;
  std::vector<std::pair<uint64_t, llvm::StringRef>> Routines;
};

} // namespace cfi::verify

#endif
