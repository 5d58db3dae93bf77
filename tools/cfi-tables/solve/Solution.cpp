//===- Solution.cpp - Which tokens reach each node ------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "solve/Solution.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MemAlloc.h"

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

/// Lets the solver call a lambda, whose address is the callback's argument.
template <typename Lambda, typename... Args>
static void call(void *Visit, Args... Rest) {
  (*static_cast<Lambda *>(Visit))(Rest...);
}

std::vector<Node> Solution::tokens(Node Id) const {
  std::vector<Node> Found;
  auto Keep = [&](Node Token) { Found.push_back(Token); };
  cfi_flow_tokens(Flow, Id, CFI_FLOW_ALL, call<decltype(Keep)>, &Keep);
  llvm::sort(Found);
  return Found;
}

bool Solution::passesForSet(Node Label, Node Function) const {
  return CFI_CLASS_OF(Label) != CFI_CLASS_CODE &&
         CFI_CLASS_OF(Function) == CFI_CLASS_CODE &&
         llvm::binary_search(tokens(Label), Function);
}

void Solution::visitEdges(
    llvm::function_ref<void(const cfi_fact &, const Fact &)> Visit) const {
  static const Fact Nowhere{{0, 0, 0, CFI_FACT_COPY, 0}, {}};
  auto Each = [&](const cfi_fact *Edge, uint32_t Origin) {
    bool OfHub = Origin == CFI_FLOW_TO_HUB || Origin == CFI_FLOW_FROM_HUB;
    Visit(*Edge, OfHub ? Nowhere : Flows[Origin]);
  };
  cfi_flow_edges(Flow, call<decltype(Each)>, &Each);
}

std::vector<Fact> Solution::edges() const {
  std::vector<Fact> Found;
  llvm::DenseMap<Node, std::vector<Node>> PartsOfHub;
  auto Each = [&](const cfi_fact *Edge, uint32_t Origin) {
    if (Origin == CFI_FLOW_TO_HUB)
      return PartsOfHub[Edge->cf_dst].push_back(Edge->cf_src);
    if (Origin == CFI_FLOW_FROM_HUB)
      return PartsOfHub[Edge->cf_src].push_back(Edge->cf_dst);
    Fact Copy = Flows[Origin];
    bool Load = Copy.Flow.cf_kind == CFI_FACT_LOAD;
    Copy.Flow = *Edge;
    Node &End = Load ? Copy.Flow.cf_src : Copy.Flow.cf_dst;
    auto Hub = PartsOfHub.find(End);
    if (Hub == PartsOfHub.end())
      return Found.push_back(Copy);
    for (Node Part : Hub->second) {
      End = Part;
      Found.push_back(Copy);
    }
  };
  cfi_flow_edges(Flow, call<decltype(Each)>, &Each);
  return Found;
}

Graph Solution::graph() const {
  std::vector<std::pair<Node, uint32_t>> Nodes;
  auto KeepNode = [&](Node Id, uint32_t Set) { Nodes.push_back({Id, Set}); };
  cfi_flow_nodes(Flow, call<decltype(KeepNode)>, &KeepNode);
  llvm::sort(Nodes);

  Graph G;
  llvm::DenseMap<Node, uint32_t> Numbers(Nodes.size());
  for (Node Id : llvm::make_first_range(Nodes)) {
    Numbers[Id] = G.Ids.size();
    G.Ids.push_back(Id);
  }

  llvm::DenseMap<uint32_t, uint32_t> Starts;
  for (auto [Id, Set] : Nodes) {
    auto [Start, New] = Starts.try_emplace(Set, G.Tokens.size());
    G.Held.push_back(Start->second);
    if (!New)
      continue;
    std::vector<Node> Tokens = tokens(Id);
    G.Tokens.push_back(Tokens.size());
    for (Node Token : Tokens)
      G.Tokens.push_back(Numbers[Token]);
  }

  // A counting sort, by the node whose tokens trigger the edge.
  std::vector<std::pair<uint32_t, cfi_edge>> Owned;
  auto KeepEdge = [&](const cfi_fact *F, uint32_t) {
    uint32_t Owner = Numbers[F->cf_src], Other = Numbers[F->cf_dst];
    if (F->cf_kind == CFI_FACT_STORE)
      std::swap(Owner, Other);
    Owned.push_back({Owner, {Other, F->cf_key, F->cf_kind, F->cf_pass}});
  };
  cfi_flow_edges(Flow, call<decltype(KeepEdge)>, &KeepEdge);
  G.EdgeStart.resize(G.Ids.size() + 1);
  for (uint32_t Owner : llvm::make_first_range(Owned))
    ++G.EdgeStart[Owner];
  std::partial_sum(G.EdgeStart.begin(), G.EdgeStart.end(), G.EdgeStart.begin());
  G.Edges.resize(Owned.size());
  for (auto [Owner, Edge] : llvm::reverse(Owned))
    G.Edges[--G.EdgeStart[Owner]] = Edge;
  return G;
}

} // namespace cfi
