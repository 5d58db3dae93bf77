//===- Solution.h - Which tokens reach each node --------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SOLVE_SOLUTION_H
#define CFI_SOLVE_SOLUTION_H

#include "facts/Facts.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace cfi {

/// Owns the arrays of a struct cfi_graph.
struct Graph {
  cfi_graph view() const {
    return {Ids.data(),       Held.data(),  Tokens.data(),
            EdgeStart.data(), Edges.data(), Ids.size()};
  }

  std::vector<Node> Ids;
  std::vector<uint32_t> Held, Tokens, EdgeStart;
  std::vector<cfi_edge> Edges;
};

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
  /// Whether a marker with this label, if there is one, follows a call through
  /// a set that holds \p Function.
  bool passesForSet(Node Label, Node Function) const;
  /// Every copy, load and store, derived ones too, placed where it arose.
  std::vector<Fact> edges() const;
  /// Visits the same, each with the fact that gave rise to it, but far fewer:
  /// derived copies may meet at hubs, whose own edges come from no line.
  void visitEdges(
      llvm::function_ref<void(const cfi_fact &, const Fact &)> Visit) const;
  /// What a kernel carries. Only for a solution without a base.
  Graph graph() const;

  const cfi_flow *flow() const { return Flow; }

private:
  llvm::ArrayRef<Fact> Flows;
  cfi_flow *Flow;
};

} // namespace cfi

#endif
