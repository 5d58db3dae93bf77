//===- Solution.h - Which tokens reach each node --------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SOLVE_SOLUTION_H
#define CFI_SOLVE_SOLUTION_H

#include "facts/Facts.h"

#include "llvm/ADT/ArrayRef.h"

namespace cfi {

/// Runs the solver that the kernel also uses.
class Solution {
public:
  explicit Solution(const Facts &All) : Solution(All.Flows, {}) {}
  /// On top of a solved graph, whose arrays must outlive this, as must \p
  /// Flows.
  Solution(llvm::ArrayRef<Fact> Flows, const cfi_graph &Base);
  Solution(const Solution &) = delete;
  Solution &operator=(const Solution &) = delete;
  ~Solution() { cfi_flow_destroy(Flow); }

  /// The tokens that a node holds, sorted.
  std::vector<Node> tokens(Node Id) const;
  /// Every copy, load and store, derived ones too, placed where it arose.
  std::vector<Fact> edges() const;

private:
  llvm::ArrayRef<Fact> Flows;
  cfi_flow *Flow;
};

} // namespace cfi

#endif
