//===- ReturnPairs.cpp - Each return takes only its own callers' markers --===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A static function's label cannot be worked out from a binary, and need not
// be. Whatever a marker's label is, every check that accepts it must lie in
// code that the call before it can reach. That covers a wrong marker, a wrong
// check and a pair too many alike. The kernel pairs labels anew from the leads
// when a module loads, so those are held to the same test, as are the labels
// that another binary's markers may have: each symbol's, each target's and each
// set's.

#include "facts/Facts.h"
#include "verify/Returns.h"

#include <set>

using namespace llvm;

namespace cfi::verify {

uint64_t labelOf(StringRef Name) { return nodeId(Name + "()", CFI_CLASS_CODE); }

void ReturnAudit::nameLabels() {
  for (const Symbol &S : B.symbols())
    Named.add(labelOf(S.Name), Graph->vertexOf(S));
  for (const Import &I : B.imports()) {
    Named.add(labelOf(I.Name), Graph->vertexOf(I.Address));
    if (A.Policy.Kind == CFI_IMAGE_MODULE && !I.Resolver)
      Bound.add(labelOf(I.Name), I.Address);
  }
  for (const TargetSet &Set : A.Policy.Sets)
    Bound.add(Set.Node, Graph->vertexOf(Set.Thunk));
  for (const ReturnCheck &C : Out.Checks) {
    Checks.add(C.Own, C.Address);
    ChecksIn.add(Graph->regionOf(C.Address).Start, C.Address);
  }
  for (auto [Own, Site] : Out.Allowed.all())
    Takers.add(Site, Own);
  for (Relation *R : {&Named, &Bound, &Checks, &ChecksIn, &Takers})
    R->seal();

  // A weak function that another replaces stays behind, without its name.
  for (const ReturnCheck &C : Out.Checks)
    if (uint64_t Region = Graph->regionOf(C.Address).Start;
        B.symbolsAt(Region).empty())
      for (uint64_t Replacement : Named[C.Own])
        Graph->Edges.add(Replacement, Region);
  Graph->Edges.seal();
}

/// No instruction shows that longjmp returns for setjmp. A lead from one named
/// assembly routine to another is taken for such a rule, and listed.
void ReturnAudit::admitStatedLeads() {
  std::vector<Relation::Pair> Stated;
  for (auto [Caller, Returner] : Leads.all()) {
    auto From = Named[Caller], To = Named[Returner];
    if (hasSingleElement(From) && hasSingleElement(To) &&
        ChecksIn.has(*To.begin()) && !Graph->hasPrefix(*To.begin()) &&
        !Graph->hasPrefix(*From.begin()) &&
        !binary_search(Graph->Edges.closure({*From.begin()}), *To.begin()))
      Stated.push_back({*From.begin(), *To.begin()});
  }
  for (auto [From, To] : Stated) {
    Graph->Edges.add(From, To);
    Out.Stated.push_back(B.place(To) + " returns for " + B.place(From));
  }
  Graph->Edges.seal();
}

/// A program's sets never grow, so those with the same members share a label.
bool ReturnAudit::standsFor(uint64_t Thunk, uint64_t Other) const {
  const TargetSet *X = Graph->setAt(Thunk), *Y = Graph->setAt(Other);
  return A.Policy.Kind == CFI_IMAGE_PROGRAM && X && Y &&
         X->Members == Y->Members && X->Foreign == Y->Foreign;
}

/// A label that means nothing here may still be a function's in another binary.
void ReturnAudit::checkLabel(const Marker &M) {
  if (const TargetSet *Set = Graph->setAt(M.Callee)) {
    if (M.Label != Set->Node && none_of(Bound[M.Label], [&](uint64_t Other) {
          return standsFor(Other, M.Callee);
        }))
      A.problem(M.Address, "the marker is not that of set " + Set->Name);
    return;
  }
  if (A.Policy.Kind != CFI_IMAGE_PROGRAM && !A.isVendors(M.Address) &&
      (B.importAt(M.Callee) || ChecksIn.has(M.Callee)) &&
      M.Callee != Graph->regionOf(M.Address).Start &&
      !Named.has(M.Label, M.Callee) && !Checks.has(M.Label) &&
      !Leads.has(M.Label))
    A.problem(M.Address, "the marker is not that of " + B.place(M.Callee));
}

/// Whether a program's call may go on to code without checks.
bool ReturnAudit::mayLeave(ArrayRef<uint64_t> Reached) const {
  return none_of(Reached, [&](uint64_t V) { return ChecksIn.has(V); }) ||
         any_of(Reached, [&](uint64_t V) {
           const TargetSet *Set = Graph->setAt(V);
           return Set ? Set->Foreign : B.importAt(V) || isPlain(V);
         });
}

/// Holds all that accepts \p Label to what a call to \p Entered can reach.
void ReturnAudit::justify(uint64_t Label, std::vector<uint64_t> Entered,
                          function_ref<std::string()> Describe) {
  uint64_t Called = hasSingleElement(Entered) ? Entered[0] : 0;
  std::vector<uint64_t> Reached = Graph->Edges.closure(std::move(Entered));
  std::vector<uint64_t> Accepting = Leads.closure({Label});
  append_range(Accepting, Takers[Label]);
  sort(Accepting);
  Accepting.erase(llvm::unique(Accepting), Accepting.end());

  for (uint64_t Own : Accepting) {
    for (uint64_t Return : Checks[Own])
      if (!binary_search(Reached, Graph->regionOf(Return).Start))
        A.problem(Return, "may return to " + Describe() +
                              ", which cannot have led here");
    for (uint64_t Vertex : Bound[Own])
      if (!binary_search(Reached, Vertex) && !standsFor(Vertex, Called)) {
        const TargetSet *Set = Graph->setAt(Vertex);
        A.Problems.push_back((Set ? "set " + Set->Name : B.place(Vertex)) +
                             ": may return to " + Describe() +
                             ", which cannot have led here");
      }
    if (Own == CFI_LABEL_CALLS_OUTSIDE && !mayLeave(Reached))
      A.Problems.push_back("pairs: callbacks may return to " + Describe() +
                           ", which cannot have left the program");
  }
}

/// What code without checks can know the address of.
std::vector<uint64_t> ReturnAudit::enteredFromOutside() const {
  std::vector<uint64_t> Entered;
  for (uint64_t Pointer : B.pointers())
    if (A.Code.sizeAt(Pointer) || B.importAt(Pointer))
      Entered.push_back(Graph->vertexOf(Pointer));
  for (uint64_t Exported : B.exports())
    for (const Symbol &S : B.symbolsAt(Exported))
      Entered.push_back(Graph->vertexOf(S));
  Entered.push_back(Graph->vertexOf(B.entry()));
  Range From;
  bool Plain = false;
  for (Edge E : concat<const Edge>(A.Code.Branches, A.Code.Mentions)) {
    if (!From.contains(E.From)) {
      From = Graph->regionOf(E.From);
      Plain = isPlain(E.From);
    }
    if (Plain)
      Entered.push_back(Graph->vertexOf(E.To));
  }
  return Entered;
}

void ReturnAudit::checkPairs() {
  if (A.Policy.Kind != CFI_IMAGE_PROGRAM)
    admitStatedLeads();

  std::set<Relation::Pair> Done;
  auto Call = [&](uint64_t Label, uint64_t Callee,
                  function_ref<std::string()> Describe) {
    if (Done.insert({Label, Callee}).second)
      justify(Label, {Callee}, Describe);
  };
  for (const Marker &M : Out.Markers) {
    checkLabel(M);
    Call(M.Label, M.Callee, [&] { return B.place(M.Address); });
  }

  if (A.Policy.Kind == CFI_IMAGE_PROGRAM) {
    std::vector<uint64_t> Entered = enteredFromOutside();
    for (uint64_t Label : {CFI_LABEL_CALLED_OUTSIDE, CFI_LABEL_LENT_OUTSIDE})
      justify(Label, Entered, [] { return std::string("outside code"); });
    return;
  }

  for (const TargetSet &Set : A.Policy.Sets)
    Call(Set.Node, Graph->vertexOf(Set.Thunk),
         [&] { return "any call through set " + Set.Name; });
  // Start-up code that is kept in data cannot be called where it lies.
  for (cfi_target T : A.Policy.Targets)
    if (A.Code.sizeAt(T.ct_address) || B.importAt(T.ct_address))
      Call(T.ct_id, Graph->vertexOf(T.ct_address),
           [&] { return "any call to " + B.place(T.ct_address); });
  // A module's globals are made local after its link, so any name may be one.
  for (const Symbol &S : B.symbols())
    if (uint64_t Label = labelOf(S.Name);
        (Checks.has(Label) || Leads.has(Label) || Takers.has(Label)) &&
        Done.insert({Label, Graph->vertexOf(S)}).second)
      justify(Label, {Named[Label].begin(), Named[Label].end()},
              [&] { return "any call to " + printable(S.Name); });
}

} // namespace cfi::verify
