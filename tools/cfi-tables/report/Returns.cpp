//===- Returns.cpp - How many places each return may reach ----------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "report/Figures.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace llvm;
using namespace cfi::verify;

namespace cfi::report {

void ReturnSites::add(const Audit &A) {
  for (const ReturnCheck &C : A.Returns.Checks) {
    Returner &R = Returners[C.Own];
    if (!R.Returns++)
      R.Name = nameAt(A.B, C.Address);
  }
  for (const Marker &M : A.Returns.Markers)
    ++Markers[M.Label];
}

void ReturnSites::add(const ReturnSites &Other) {
  for (const auto &[Own, R] : Other.Returners)
    if (auto [It, New] = Returners.try_emplace(Own, R); !New)
      It->second.Returns += R.Returns;
  for (auto [Label, Count] : Other.Markers)
    Markers[Label] += Count;
}

/// A program's function that outside code may call can have been reached by a
/// jump from there, so it also takes the markers of calls to the outside.
static std::set<uint64_t> acceptedBy(uint64_t Own, const Relation &Allowed) {
  std::set<uint64_t> Labels(Allowed[Own].begin(), Allowed[Own].end());
  Labels.insert(Own);
  if (Labels.count(CFI_LABEL_CALLED_OUTSIDE))
    for (uint64_t Label : Allowed[CFI_LABEL_CALLS_OUTSIDE])
      Labels.insert(Label);
  return Labels;
}

ReturnTally::ReturnTally(const ReturnSites &All, const Relation &Allowed) {
  uint64_t Total = 0;
  for (auto [Own, R] : All.Returners) {
    for (uint64_t Label : acceptedBy(Own, Allowed))
      if (auto It = All.Markers.find(Label); It != All.Markers.end())
        R.Targets += It->second;
    Sites += R.Returns;
    if (Allowed.has(Own, CFI_LABEL_CALLED_OUTSIDE) ||
        Allowed.has(Own, CFI_LABEL_LENT_OUTSIDE))
      ToOutside += R.Returns;
    for (uint64_t N = 0; R.Targets && N < R.Returns; ++N)
      Targets.add(R.Targets);
    Total += R.Returns * R.Targets;
    if (R.Targets)
      Widest.push_back(std::move(R));
  }
  for (Returner &R : Widest)
    R.Share = double(R.Returns * R.Targets) / Total;
  sort(Widest, [](const Returner &X, const Returner &Y) {
    return std::tie(Y.Share, X.Name) < std::tie(X.Share, Y.Name);
  });
}

/// Adds where a program's run time lets a return go, in code without checks.
static void addOutside(const Audit &A, std::vector<Range> &Reachable) {
  constexpr size_t LongestCall = 7;
  auto Any = [&](uint64_t Label) {
    return any_of(A.Returns.Checks, [&](const ReturnCheck &C) {
      return A.Returns.Allowed.has(C.Own, Label);
    });
  };
  bool Anywhere = Any(CFI_LABEL_LENT_OUTSIDE),
       AfterCalls = Any(CFI_LABEL_CALLED_OUTSIDE);
  for (const Section &S : A.B.sections())
    for (size_t I = 0; S.Executable && I < S.Size; ++I)
      if (!A.Policy.Returns->isChecked(S.Start + I) &&
          (Anywhere ||
           (AfterCalls && I >= LongestCall &&
            cfi_follows_call(reinterpret_cast<uintptr_t>(&S.Bytes[I])))))
        Reachable.push_back({S.Start + I, 1});
}

void printReachable(const Audit &A, raw_ostream &OS) {
  if (A.B.isRelocatable())
    A.B.refuse("a module has no addresses until it is loaded");
  std::vector<Range> Reachable;
  auto Add = [&](uint64_t Address) {
    if (A.Code.sizeAt(Address))
      Reachable.push_back({Address, 1});
  };
  for (const TargetSet &Set : A.Policy.Sets)
    for_each(Set.Members, Add);
  for (Edge E : A.tableBranches())
    Add(E.To);

  std::set<uint64_t> Accepted;
  for (const ReturnCheck &C : A.Returns.Checks)
    Accepted.merge(acceptedBy(C.Own, A.Returns.Allowed));
  for (const Marker &M : A.Returns.Markers)
    if (Accepted.count(M.Label)) {
      Add(M.Address);
      // A marker that is jumped over ends in one that is not.
      Reachable.push_back({M.LabelAt - CFI_MARKER_LABEL, 1});
    }
  if (!A.Policy.Returns) {
    for (const Section &S : A.B.sections())
      if (S.Executable)
        Reachable.push_back(S);
  } else if (A.Policy.Kind == CFI_IMAGE_PROGRAM) {
    addOutside(A, Reachable);
  }

  sort(Reachable, [](Range X, Range Y) { return X.Start < Y.Start; });
  for (auto It = Reachable.begin(); It != Reachable.end();) {
    uint64_t Start = It->Start, End = Start;
    for (; It != Reachable.end() && It->Start <= End; ++It)
      End = std::max(End, It->end());
    OS << hex(Start) << " " << hex(End) << "\n";
  }
}

} // namespace cfi::report
