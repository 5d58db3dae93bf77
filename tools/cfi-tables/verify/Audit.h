//===- Audit.h - Accounts for every indirect transfer ---------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_VERIFY_AUDIT_H
#define CFI_VERIFY_AUDIT_H

#include "verify/Guards.h"
#include "verify/Relation.h"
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
  /// "call", "jump" or "return", each of which may be "far"; or "instruction".
  llvm::StringRef Kind;
  /// Null unless the policy gives an acceptable reason.
  const Exception *Excuse;

  bool isReturn() const { return Kind.ends_with("return"); }
  bool isPrivileged() const { return Kind == "instruction"; }
};

/// A return, or the jump that stands for one, at the end of a check.
struct ReturnCheck {
  uint64_t Address;
  uint64_t Own;
};

struct Marker {
  /// Where a return lands, and where the label lies.
  uint64_t Address, LabelAt;
  uint64_t Label;
  /// A vertex of the CallGraph.
  uint64_t Callee;
};

/// Empty if returns go unchecked.
struct CheckedReturns {
  std::vector<ReturnCheck> Checks;
  /// How many have a second way out, which counts with the first as one return.
  size_t EarlyExits = 0;
  /// Sorted by address.
  std::vector<Marker> Markers;
  /// From a check's label to the markers' that the table pairs with it.
  Relation Allowed;
  /// The returns that a rule allows, and no instruction justifies.
  std::vector<std::string> Stated;
};

/// What both verify and report know of a binary.
class Audit {
public:
  /// Of a binary that was built --unguarded, only the keys can be checked.
  explicit Audit(llvm::StringRef Path, bool MayLackGuards = false);
  Audit(const Audit &) = delete;
  Audit &operator=(const Audit &) = delete;

  /// Reads the debug information on first use.
  const SourceMap &sources();

  /// Where a stub of the PLT or of movable text leads, or else the address.
  uint64_t pastStub(uint64_t Address) const;
  llvm::ArrayRef<Edge> tableBranches() const { return TableBranches; }
  /// Prints the problems, as those of \p Name, and ends the program if any.
  void require(llvm::StringRef Name) const;

  const Binary B;
  const Image Policy;
  const Decoder D;
  const Scan Code;

  std::vector<CallSite> Sites;
  std::vector<Unguarded> UnguardedTransfers;
  /// Each is "place: problem". The binary passes if there is none.
  std::vector<std::string> Problems;
  CheckedReturns Returns;
  uint64_t CheckedJumps = 0;
  uint64_t ReturnJumps = 0;
  uint64_t SwitchJumps = 0;
  uint64_t SlotTransfers = 0;
  uint64_t MovableEntries = 0;
  uint64_t EncryptedReturns = 0;
  /// Of Scan::Privileged; nothing without "options CFI_STATE".
  std::optional<uint64_t> GuardedPrivileged;

private:
  friend class ReturnAudit;

  void problem(uint64_t Address, const llvm::Twine &Text);
  void checkSet(const TargetSet &Set);
  void addGuard(Guard G, const llvm::Twine &Name);
  void classify(const Instruction &I);
  std::string caseProblem(const Guard &G) const;
  void checkSwitchTables();
  void checkState(); ///< In State.cpp.
  void checkKeys();  ///< In Keys.cpp.
  void unguarded(const Instruction &I, const llvm::Twine &Why,
                 const Exception *Excuse = nullptr);
  void findVendors();
  bool isVendors(uint64_t Address) const;
  bool isCompiled(uint64_t Address);
  const Guard *guardAround(uint64_t Address) const;
  void checkEntrances();
  bool isStub(uint64_t Address) const;
  void checkBranch(Edge Branch);

  const GuardMatcher Match;
  std::optional<SourceMap> Sources, AssemblySources;
  std::map<uint64_t, size_t> SetOfThunk;
  std::vector<Guard> Guards;
  std::vector<Range> Stubs, Plts, Vendors;
  /// The transfers that end thunks, checks and their routines, and the branches
  /// that these own.
  llvm::DenseSet<uint64_t> Checked, OwnBranches;
  /// Where slots and switch tables lead.
  std::vector<Edge> TableBranches;
};

} // namespace cfi::verify

#endif
