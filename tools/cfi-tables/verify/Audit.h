//===- Audit.h - Accounts for every indirect transfer ---------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_VERIFY_AUDIT_H
#define CFI_VERIFY_AUDIT_H

#include "verify/Guards.h"
#include "verify/SourceMap.h"

#include "llvm/ADT/DenseSet.h"

namespace cfi::verify {

/// A call or jump to the thunk of a set.
struct CallSite {
  uint64_t Address;
  size_t Set;
};

/// An indirect transfer that nothing checks.
struct Unguarded {
  uint64_t Address;
  /// "call", "jump", "far call" or "far jump".
  llvm::StringRef Kind;
  /// Null unless the policy gives an acceptable reason.
  const Exception *Excuse;
};

/// What both verify and report know of a binary.
class Audit {
public:
  explicit Audit(llvm::StringRef Path);
  Audit(const Audit &) = delete;
  Audit &operator=(const Audit &) = delete;

  /// Reads the debug information on first use.
  const SourceMap &sources();

  const Binary B;
  const Image Policy;
  const Decoder D;
  const Scan Code;

  std::vector<CallSite> Sites;
  std::vector<Unguarded> UnguardedTransfers;
  /// Each is "place: problem". The binary passes if there is none.
  std::vector<std::string> Problems;
  uint64_t CheckedJumps = 0;
  uint64_t SwitchJumps = 0;
  uint64_t SlotTransfers = 0;
  uint64_t MovableEntries = 0;

private:
  void problem(uint64_t Address, const llvm::Twine &Text);
  void checkSet(const TargetSet &Set);
  void addGuard(Guard G, const llvm::Twine &Name);
  void classify(const Instruction &I);
  std::string caseProblem(const Guard &G) const;
  void checkSwitchTables();
  void unguarded(const Instruction &I, const llvm::Twine &Why);
  bool isCompiled(uint64_t Address);
  const Guard *guardAround(uint64_t Address) const;
  void checkEntrances();
  bool isStub(uint64_t Address) const;
  void checkBranch(Edge Branch);

  const GuardMatcher Match;
  std::optional<SourceMap> Sources;
  std::map<uint64_t, size_t> SetOfThunk;
  std::vector<Guard> Guards;
  Range Stubs;
  /// Indirect jumps in thunks and __cfi_miss, and the branches that these own.
  llvm::DenseSet<uint64_t> Checked, OwnBranches;
  /// Where slots and switch tables lead.
  std::vector<Edge> TableBranches;
};

} // namespace cfi::verify

#endif
