//===- Returns.h - Accounts for every return ------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Two steps. ReturnChecks.cpp shows that each return passes a check, which
// admits only the markers whose labels the pairs give it. ReturnPairs.cpp shows
// that each of those markers follows a call that can have led to that return.

#ifndef CFI_VERIFY_RETURNS_H
#define CFI_VERIFY_RETURNS_H

#include "solve/Solution.h"
#include "verify/CallGraph.h"

namespace cfi::verify {

/// Fills in Audit::Returns, and adds the checks to its guards.
class ReturnAudit {
public:
  explicit ReturnAudit(Audit &A)
      : A(A), B(A.B), Policy(*A.Policy.Returns), Out(A.Returns) {}

  /// Before indirect jumps are classified, since a check may end in one.
  void findChecks();
  /// Afterwards, when it is known where slots and switches lead.
  void prove();

private:
  void checkTable();
  bool isPaired(uint64_t Own, uint64_t Label);
  void matchCheck(uint64_t Last);
  void findMarkers();
  void findLandings();
  void checkOtherReturns();
  void checkGranules();
  bool isPlain(uint64_t Address) const;
  void findStrayLabels();

  void nameLabels();
  void admitStatedLeads();
  bool standsFor(uint64_t Thunk, uint64_t Other) const;
  void checkLabel(const Marker &M);
  void justify(uint64_t Label, std::vector<uint64_t> Entered,
               llvm::function_ref<std::string()> Describe);
  std::vector<uint64_t> enteredFromOutside() const;
  bool mayLeave(llvm::ArrayRef<uint64_t> Reached) const;
  void checkPairs();

  Audit &A;
  const Binary &B;
  const ReturnPolicy &Policy;
  CheckedReturns &Out;
  std::optional<CallGraph> Graph;
  /// A module's facts, and what follows from them alone.
  std::vector<Fact> Flows;
  std::optional<Solution> Alone;
  /// From a marker's label to the labels that are paired with it, and from a
  /// label to those that its leads give.
  Relation Takers, Leads;
  /// From a label to its checks, and to the vertices with that name.
  Relation Checks, Named;
  /// From a label to the set or the import that the loader takes it for.
  Relation Bound;
  /// From a region to the checks and the markers in it.
  Relation ChecksIn, MarkersIn;
};

/// The label of a global symbol.
uint64_t labelOf(llvm::StringRef Name);

} // namespace cfi::verify

#endif
