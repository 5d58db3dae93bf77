//===- Solution.cpp - Which tokens reach each node ------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "solve/Solution.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MemAlloc.h"

#include <map>
#include <numeric>

void *cfi_flow_alloc(size_t Size) { return llvm::safe_calloc(1, Size); }
void cfi_flow_free(void *Memory) { std::free(Memory); }

namespace cfi {

Solution::Solution(llvm::ArrayRef<Fact> Flows, const cfi_graph &Base)
    : Flows(Flows), Flow(cfi_flow_create(&Base)) {
  for (const Fact &F : Flows)
    cfi_flow_add(Flow, &F.Flow, 1);
  cfi_flow_solve(Flow);
}

std::vector<Node> Solution::unsortedTokens(Node Id) const {
  std::vector<Node> Found;
  cfi_flow_tokens(
      Flow, Id, CFI_FLOW_ALL,
      [](void *To, Node Token) {
        static_cast<std::vector<Node> *>(To)->push_back(Token);
      },
      &Found);
  return Found;
}

std::vector<Node> Solution::tokens(Node Id) const {
  std::vector<Node> Found = unsortedTokens(Id);
  llvm::sort(Found);
  return Found;
}

void Solution::visitEdges(
    llvm::function_ref<void(const cfi_fact &, const Fact &)> Visit) const {
  std::pair Context(Visit, Flows);
  cfi_flow_edges(
      Flow,
      [](void *To, const cfi_fact *Edge, uint32_t Origin) {
        auto [Visit, Flows] = *static_cast<decltype(Context) *>(To);
        Visit(*Edge, Flows[Origin]);
      },
      &Context);
}

std::vector<Fact> Solution::edges() const {
  std::vector<Fact> Found;
  visitEdges([&](const cfi_fact &Edge, const Fact &Origin) {
    Found.emplace_back(Origin).Flow = Edge;
  });
  return Found;
}

Graph Solution::graph() const {
  Graph G;
  llvm::DenseMap<Node, uint32_t> Numbers;
  for (const Fact &F : Flows)
    for (Node Id : {F.Flow.cf_dst, F.Flow.cf_src})
      if (Numbers.try_emplace(Id).second)
        G.Ids.push_back(Id);
  llvm::sort(G.Ids);
  for (auto [Number, Id] : llvm::enumerate(G.Ids))
    Numbers[Id] = Number;

  // Most nodes hold one of a few sets, so each is numbered and sorted once.
  std::map<std::vector<Node>, std::vector<uint32_t>> Sets;
  std::vector<const std::vector<uint32_t> *> Held;
  G.TokenStart = {0};
  for (Node Id : G.Ids) {
    auto [It, New] = Sets.try_emplace(unsortedTokens(Id));
    if (New) {
      for (Node Token : It->first)
        It->second.push_back(Numbers[Token]);
      llvm::sort(It->second);
    }
    Held.push_back(&It->second);
    G.TokenStart.push_back(G.TokenStart.back() + It->second.size());
  }
  G.Tokens.reserve(G.TokenStart.back());
  for (const std::vector<uint32_t> *Set : Held)
    llvm::append_range(G.Tokens, *Set);

  // A counting sort, by the node whose tokens trigger the edge.
  auto Ends = [](const cfi_fact &F) {
    return F.cf_kind == CFI_FACT_STORE ? std::pair(F.cf_dst, F.cf_src)
                                       : std::pair(F.cf_src, F.cf_dst);
  };
  G.EdgeStart.resize(G.Ids.size() + 1);
  visitEdges([&](const cfi_fact &F, const Fact &) {
    ++G.EdgeStart[Numbers[Ends(F).first] + 1];
  });
  std::partial_sum(G.EdgeStart.begin(), G.EdgeStart.end(), G.EdgeStart.begin());
  G.Edges.resize(G.EdgeStart.back());
  std::vector<uint32_t> Next = G.EdgeStart;
  visitEdges([&](const cfi_fact &F, const Fact &) {
    auto [Owner, Other] = Ends(F);
    G.Edges[Next[Numbers[Owner]]++] = {Numbers[Other], F.cf_key, F.cf_kind,
                                       F.cf_pass};
  });
  return G;
}

} // namespace cfi
