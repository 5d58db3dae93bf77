//===- Widening.cpp - What each broken assumption adds to the sets --------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Solving again without each line would take minutes. Instead the solved graph
// is reduced to the copies that take a function towards a call. A line's edges
// are cut there, and only the nodes downstream of them are filled anew.

#include "solve/Widening.h"
#include "solve/Solution.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SparseBitVector.h"

#include <deque>
#include <map>

using namespace llvm;

namespace cfi {
namespace {

/// Positions in Cutter::Targets.
using FunctionSet = SparseBitVector<>;

struct Vertex;

struct Edge {
  Vertex *From, *To;
  const Fact *Origin;
  bool Cut = false;
};

/// A node, or a function as the source of the facts that take its address.
struct Vertex {
  FunctionSet Held;
  /// What it still holds with the line in hand cut.
  FunctionSet Kept;
  SmallVector<Edge *, 1> In, Out;
  const Site *Call = nullptr;
};

class Cutter {
public:
  Cutter(const Facts &All, const Solution &Solved);
  std::vector<Widening> run();

private:
  Widening measure(ArrayRef<Edge *> Line);

  const Facts &All;
  std::vector<const Function *> Targets;
  std::map<Node, Vertex> Nodes, Sources;
  std::deque<Edge> Edges;
};

} // namespace

Cutter::Cutter(const Facts &All, const Solution &Solved) : All(All) {
  DenseMap<Node, const Function *> Known;
  for (const Function &F : All.Functions)
    if (F.Flags & Function::Taken ||
        (F.Flags & Function::Tentative && F.Flags & Function::Defined))
      Known[F.Id] = &F;

  // Numbered as they appear, a unit's functions are neighbours in a set.
  DenseMap<Node, unsigned> Numbers;
  DenseMap<Node, SmallVector<std::pair<Node, const Fact *>, 1>> Entering;
  for (const Fact &F : All.Flows)
    if (const Function *Target = Known.lookup(F.Flow.cf_src);
        Target && F.Flow.cf_kind == CFI_FACT_TOKEN) {
      if (Numbers.try_emplace(Target->Id, Targets.size()).second)
        Targets.push_back(Target);
      Entering[F.Flow.cf_dst].push_back({Target->Id, &F});
    }
  Solved.visitEdges([&](const cfi_fact &F, const Fact &Origin) {
    if (F.cf_kind == CFI_FACT_COPY && F.cf_pass & PassCode &&
        F.cf_dst != F.cf_src)
      Entering[F.cf_dst].push_back({F.cf_src, &Origin});
  });

  // Backwards from the calls, through the nodes that hold a function.
  std::vector<Node> Pending;
  auto Reach = [&](Node Id) -> Vertex & {
    auto [It, New] = Nodes.try_emplace(Id);
    if (New) {
      SmallVector<unsigned> Held;
      for (Node Token : Solved.tokens(Id))
        if (auto Number = Numbers.find(Token); Number != Numbers.end())
          Held.push_back(Number->second);
      sort(Held);
      for (unsigned Number : Held)
        It->second.Held.set(Number);
      if (!Held.empty())
        Pending.push_back(Id);
    }
    return It->second;
  };
  for (const Site &S : All.Sites)
    if (Vertex &Callee = Reach(S.Callee); !Callee.Call)
      Callee.Call = &S;
  while (!Pending.empty()) {
    Node Id = Pending.back();
    Pending.pop_back();
    Vertex &To = Nodes[Id];
    for (auto [Source, F] : Entering.lookup(Id)) {
      bool Token = F->Flow.cf_kind == CFI_FACT_TOKEN;
      Vertex &From = Token ? Sources[Source] : Reach(Source);
      if (Token)
        From.Held.set(Numbers[Source]);
      if (From.Held.empty())
        continue;
      Edge &E = Edges.emplace_back(Edge{&From, &To, F});
      From.Out.push_back(&E);
      To.In.push_back(&E);
    }
  }
}

Widening Cutter::measure(ArrayRef<Edge *> Line) {
  // Each vertex downstream of the line, with an edge of the line that feeds it.
  MapVector<Vertex *, const Edge *> Below;
  for (Edge *E : Line) {
    E->Cut = true;
    Below.insert({E->To, E});
  }
  for (size_t I = 0; I < Below.size(); ++I) {
    auto [V, Feed] = Below.begin()[I];
    for (const Edge *E : V->Out)
      Below.insert({E->To, Feed});
  }

  SetVector<Vertex *> Changed;
  for (Vertex *V : make_first_range(reverse(Below))) {
    V->Kept.clear();
    for (const Edge *E : V->In)
      if (!E->Cut && !Below.contains(E->From))
        V->Kept |= E->From->Held;
    Changed.insert(V);
  }
  while (!Changed.empty()) {
    Vertex *V = Changed.pop_back_val();
    for (const Edge *E : V->Out)
      if (!E->Cut && (E->To->Kept |= V->Kept))
        Changed.insert(E->To);
  }

  Widening Most{
      Line[0]->Origin->At, Line[0]->Origin->Why, nullptr, 0, 0, nullptr};
  for (auto [V, Feed] : Below) {
    if (!V->Call)
      continue;
    size_t With = V->Held.count(), Without = V->Kept.count();
    if (Most.Call && With - Without <= Most.With - Most.Without)
      continue;
    FunctionSet Shown = With > Without ? V->Held - V->Kept : Feed->From->Held;
    Most = {Most.At, Feed->Origin->Why, V->Call,
            With,    Without,           Targets[Shown.find_first()]};
  }
  for (Edge *E : Line)
    E->Cut = false;
  return Most;
}

std::vector<Widening> Cutter::run() {
  std::map<std::pair<StringRef, uint32_t>, SmallVector<Edge *>> Lines;
  for (Edge &E : Edges)
    if (const Fact &F = *E.Origin; F.Why != Breach::None)
      Lines[{All.text(F.At.File), F.At.Line}].push_back(&E);
  std::vector<Widening> Found;
  for (ArrayRef<Edge *> Line : make_second_range(Lines))
    // Any struct that passes through void * is offered to all that look like
    // it, which is worth a mention only if one takes a function from it.
    if (Widening W = measure(Line); W.With > W.Without || W.Why != Breach::View)
      Found.push_back(W);
  stable_sort(Found, [](const Widening &A, const Widening &B) {
    return A.With - A.Without > B.With - B.Without;
  });
  return Found;
}

std::vector<Widening> findWidenings(const Facts &All, const Solution &Solved) {
  return Cutter(All, Solved).run();
}

} // namespace cfi
