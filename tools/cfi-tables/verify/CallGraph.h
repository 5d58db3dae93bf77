//===- CallGraph.h - Where control can be before a call returns -----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Built from the instructions and the sets' tables, not from what the rewriter
// recorded. A vertex is a region of code, a set, an ifunc or an import.

#ifndef CFI_VERIFY_CALLGRAPH_H
#define CFI_VERIFY_CALLGRAPH_H

#include "verify/Audit.h"

namespace cfi::verify {

class CallGraph {
public:
  explicit CallGraph(const Audit &A);

  /// A function with a size, or else the stretch from one symbol to the next.
  Range regionOf(uint64_t Address) const;
  /// What a transfer to the address enters.
  uint64_t vertexOf(uint64_t Address) const;
  uint64_t vertexOf(const Symbol &S) const;
  /// Whether the address is an entry that has the compiler's prefix.
  bool hasPrefix(uint64_t Address) const;
  /// The sets that have one node are one vertex, the address of the first.
  const TargetSet *setAt(uint64_t Vertex) const;

  /// From each vertex to those that it passes control to, with no new frame.
  Relation Edges;

private:
  void addJumps();
  void addIFunc(uint64_t Resolver);
  void addAliases();

  const Audit &A;
  std::vector<uint64_t> Boundaries;
  std::map<uint64_t, uint64_t> VertexOfThunk;
  std::map<uint64_t, const TargetSet *> Sets;
};

} // namespace cfi::verify

#endif
