//===- CallGraph.cpp - Where control can be before a call returns ---------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "verify/CallGraph.h"

#include "security/rerand/rerand_format.h"

#include <set>

using namespace llvm;

namespace cfi::verify {

std::vector<uint64_t> Relation::closure(std::vector<uint64_t> From) const {
  std::set<uint64_t> Seen(From.begin(), From.end());
  while (!From.empty()) {
    uint64_t Key = From.back();
    From.pop_back();
    for (uint64_t Value : (*this)[Key])
      if (Seen.insert(Value).second)
        From.push_back(Value);
  }
  return {Seen.begin(), Seen.end()};
}

/// Apart from the resolver's own, since callers never return from that.
static uint64_t ifuncVertex(uint64_t Resolver) { return ~Resolver; }

CallGraph::CallGraph(const Audit &A) : A(A) {
  const Binary &B = A.B;
  Boundaries = {0, UINT64_MAX};
  for (const Section &S : B.sections())
    Boundaries.insert(Boundaries.end(), {S.Start, S.end()});
  Range Last;
  for (const Symbol &S : B.symbols())
    if (!Last.contains(S.Start)) {
      Boundaries.insert(Boundaries.end(), {S.Start, S.end()});
      Last = S;
    }
  sort(Boundaries);
  Boundaries.erase(llvm::unique(Boundaries), Boundaries.end());

  std::map<uint64_t, uint64_t> ByNode;
  for (const TargetSet &Set : A.Policy.Sets) {
    uint64_t Vertex = ByNode.try_emplace(Set.Node, Set.Address).first->second;
    VertexOfThunk[Set.Thunk] = Vertex;
    if (const TargetSet *&Known = Sets[Vertex]; !Known || Set.Foreign)
      Known = &Set;
  }
  for (const TargetSet &Set : A.Policy.Sets)
    for (uint64_t Member : Set.Members)
      Edges.add(VertexOfThunk[Set.Thunk], vertexOf(Member));

  addJumps();
  for (const Import &I : B.imports())
    if (I.Resolver)
      addIFunc(I.Resolver);
  for (const Symbol &S : B.symbols())
    if (S.IFunc)
      addIFunc(S.Start);
  addAliases();
  Edges.seal();
}

Range CallGraph::regionOf(uint64_t Address) const {
  auto After =
      std::upper_bound(Boundaries.begin(), Boundaries.end() - 1, Address);
  return {After[-1], *After - After[-1]};
}

uint64_t CallGraph::vertexOf(uint64_t Address) const {
  Address = A.pastStub(Address);
  if (auto It = VertexOfThunk.find(Address); It != VertexOfThunk.end())
    return It->second;
  if (const Import *I = A.B.importAt(Address))
    return I->Resolver ? ifuncVertex(I->Resolver) : Address;
  return regionOf(Address).Start;
}

uint64_t CallGraph::vertexOf(const Symbol &S) const {
  return S.IFunc ? ifuncVertex(S.Start) : vertexOf(S.Start);
}

bool CallGraph::hasPrefix(uint64_t Address) const {
  // The assembler pads with the same NOP, but not after traps.
  constexpr uint64_t Prefix = uint64_t(CFI_PREFIX_NOP) << 32 | 0xcccccccc;
  return A.B.read<uint64_t>(Address - 12) == Prefix;
}

const TargetSet *CallGraph::setAt(uint64_t Vertex) const {
  auto It = Sets.find(Vertex);
  return It == Sets.end() ? nullptr : It->second;
}

void CallGraph::addJumps() {
  for (ArrayRef<Edge> Branches :
       {ArrayRef(A.Code.Branches), A.tableBranches()}) {
    Range From;
    for (Edge E : Branches) {
      if (E.Calls)
        continue;
      if (!From.contains(E.From))
        From = regionOf(E.From);
      if (!From.contains(E.To))
        Edges.add(From.Start, vertexOf(E.To));
    }
  }

  // Nothing can return to a call that has no marker.
  for (uint64_t Boundary : Boundaries)
    for (uint64_t Start : A.Code.endingAt(Boundary))
      if (Instruction I = A.D.at(Start); I.fallsThrough() && !I.Desc->isCall())
        Edges.add(regionOf(Start).Start, Boundary);

  // Assembly installs a fault handler by taking its address.
  for (Edge E : A.Code.Mentions)
    if (uint64_t From = regionOf(E.From).Start;
        !hasPrefix(From) && !hasPrefix(E.To) && A.Code.sizeAt(E.To))
      Edges.add(From, regionOf(E.To).Start);
}

/// An ifunc is any function that its resolver names, itself or in a constant
/// table, or that a function which it calls does.
void CallGraph::addIFunc(uint64_t Resolver) {
  const Binary &B = A.B;
  std::vector<uint64_t> Pending{Resolver};
  for (size_t N = 0; N < Pending.size(); ++N) {
    Range Body = regionOf(Pending[N]);
    for (Instruction I = A.D.at(Body.Start); I && Body.contains(I.Start);
         I = A.D.at(I.end())) {
      if (std::optional<uint64_t> To = I.target();
          To && N == 0 && !Body.contains(*To))
        Pending.push_back(*To);
      for (uint64_t At : I.constants()) {
        if (B.isFunctionEntry(At))
          Edges.add(ifuncVertex(Resolver), vertexOf(At));
        for (; B.isReadOnly(At, 8) && B.isFunctionEntry(*B.read<uint64_t>(At));
             At += 8)
          Edges.add(ifuncVertex(Resolver), vertexOf(*B.read<uint64_t>(At)));
      }
    }
  }
}

/// Where the link sends a call to another function than the one it names, the
/// two share their return sites: with --wrap, and past a movable wrapper.
void CallGraph::addAliases() {
  StringMap<const Symbol *> Substitutes;
  for (const Symbol &S : A.B.symbols())
    if (StringRef Name = S.Name;
        Name.consume_front("__wrap_") || Name.consume_back(RERAND_BODY_SUFFIX))
      Substitutes[Name] = &S;
  auto Join = [&](StringRef Name, uint64_t Address) {
    if (const Symbol *Other = Substitutes.lookup(Name)) {
      Edges.add(vertexOf(Address), vertexOf(*Other));
      Edges.add(vertexOf(*Other), vertexOf(Address));
    }
  };
  for (const Symbol &S : A.B.symbols())
    Join(S.Name, S.Start);
  for (const Import &I : A.B.imports())
    Join(I.Name, I.Address);
}

} // namespace cfi::verify
