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

/// Contiguous instructions that end in indirect jumps.
struct Guard : Range {
  /// The branches that may stay inside, or go on to __cfi_miss.
  std::vector<uint64_t> OwnBranches;
  /// The indirect jumps of a thunk, or of __cfi_miss.
  std::vector<uint64_t> Transfers;
  /// A switch's table, and where a switch or a wrapper leads.
  Range Table;
  std::vector<uint64_t> Cases;
  /// Why the sequence is no guard; empty if it is one.
  std::string Problem;
};

class GuardMatcher {
public:
  GuardMatcher(const Binary &B, const Decoder &D, const Scan &Code)
      : B(B), D(D), Code(Code) {}

  Guard thunk(const TargetSet &Set) const;
  Guard miss(uint64_t Address) const;
  /// Nothing if the jump does not resemble a switch's.
  std::optional<Guard> switchJump(const Instruction &Jump) const;
  /// Nothing if the jump does not resemble a wrapper's into movable text.
  std::optional<Guard> movableEntry(const Instruction &Jump) const;

  /// The word that a near call or jump takes its target from, if its address
  /// is fixed.
  std::optional<uint64_t> slotOf(const Instruction &I) const;
  /// Where a transfer goes, if it is direct or through a read-only slot.
  std::optional<uint64_t> destination(const Instruction &I) const;
  bool isMiss(uint64_t Address) const;

private:
  std::optional<uint64_t> comparand(const Instruction &I) const;
  Instruction before(const Instruction &I) const;

  const Binary &B;
  const Decoder &D;
  const Scan &Code;
};

} // namespace cfi::verify

#endif
