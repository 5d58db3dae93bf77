//===- Solution.cpp - Which tokens reach each node ------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "solve/Solution.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MemAlloc.h"

void *cfi_flow_alloc(size_t Size) { return llvm::safe_calloc(1, Size); }
void cfi_flow_free(void *Memory) { std::free(Memory); }

namespace cfi {

Solution::Solution(llvm::ArrayRef<Fact> Flows, const cfi_graph &Base)
    : Flows(Flows), Flow(cfi_flow_create(&Base)) {
  for (const Fact &F : Flows)
    cfi_flow_add(Flow, &F.Flow, 1);
  cfi_flow_solve(Flow);
}

std::vector<Node> Solution::tokens(Node Id) const {
  std::vector<Node> Found;
  cfi_flow_tokens(
      Flow, Id, CFI_FLOW_ALL,
      [](void *To, Node Token) {
        static_cast<std::vector<Node> *>(To)->push_back(Token);
      },
      &Found);
  llvm::sort(Found);
  return Found;
}

std::vector<Fact> Solution::edges() const {
  struct Collector {
    llvm::ArrayRef<Fact> Flows;
    std::vector<Fact> Found;
  } C{Flows, {}};
  cfi_flow_edges(
      Flow,
      [](void *To, const cfi_fact *Edge, uint32_t Origin) {
        auto &C = *static_cast<Collector *>(To);
        C.Found.emplace_back(C.Flows[Origin]).Flow = *Edge;
      },
      &C);
  return std::move(C.Found);
}

} // namespace cfi
