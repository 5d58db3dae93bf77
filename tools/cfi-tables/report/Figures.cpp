//===- Figures.cpp - How tight a binary's policy is -----------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "report/Figures.h"

#include <set>

using namespace llvm;
using namespace cfi::verify;

namespace cfi::report {

static double ratio(uint64_t Part, uint64_t Whole) {
  return Whole ? double(Part) / Whole : 0;
}

void Distribution::add(uint64_t Targets) {
  ++SitesByTargets[Targets];
  ++Sites;
  Total += Targets;
}

uint64_t Distribution::sitesWith(uint64_t Targets) const {
  auto It = SitesByTargets.find(Targets);
  return It == SitesByTargets.end() ? 0 : It->second;
}

double Distribution::mean() const { return ratio(Total, Sites); }

uint64_t Distribution::median() const {
  uint64_t Seen = 0;
  for (auto [Targets, Count] : SitesByTargets) {
    Seen += Count;
    if (2 * Seen >= Sites)
      return Targets;
  }
  return 0;
}

uint64_t Distribution::max() const {
  return Sites ? SitesByTargets.rbegin()->first : 0;
}

double Distribution::shareAtMost(uint64_t Limit) const {
  uint64_t Within = 0;
  for (auto [Targets, Count] : SitesByTargets)
    if (Targets <= Limit)
      Within += Count;
  return ratio(Within, Sites);
}

void Comparison::add(const TargetSet &Set) {
  ++Sites;
  if (Set.Members.empty())
    return;
  Policy.add(Set.Members.size());
  Signatures.add(Set.SignatureTargets);
}

Figures::Figures(Audit &A) : A(A) {
  for (const TargetSet &Set : A.Policy.Sets) {
    if (!Set.Table.Size)
      A.B.refuse("damaged policy: set " + Set.Name + " has no table");
    SetUse &Use = Sets.emplace_back();
    Use.Set = &Set;
    for (uint64_t Member : Set.Members)
      Use.Targets.push_back(A.B.place(Member));
    sort(Use.Targets);
    ForeignSets += Set.Foreign;
  }

  uint64_t Total = 0;
  Comparison Distinct;
  std::set<std::tuple<size_t, unsigned, unsigned, std::string>> Seen;
  for (const CallSite &Call : A.Sites) {
    SetUse &Use = Sets[Call.Set];
    std::optional<SourceLine> At = A.sources().lookUp(Call.Address);
    if (At && !At->Line)
      At.reset();
    // A macro puts several calls in one place, so the set tells them apart. A
    // site without a line counts by itself.
    if (!At || Seen.insert({Call.Set, At->Line, At->Column, At->File}).second)
      Distinct.add(*Use.Set);
    Calls.add(*Use.Set);
    Total += Use.Targets.size();
    Use.Sites.push_back({Call.Address, std::move(At)});
  }
  if (!Seen.empty())
    SourceCalls = std::move(Distinct);

  for (SetUse &Use : Sets)
    Use.Share = ratio(Use.Sites.size() * Use.Targets.size(), Total);
  sort(Sets, [](const SetUse &X, const SetUse &Y) {
    return std::tuple(Y.Share, Y.Sites.size(), StringRef(X.Set->Name), X.Set) <
           std::tuple(X.Share, X.Sites.size(), StringRef(Y.Set->Name), Y.Set);
  });
}

StringRef reasonFor(const Unguarded &Transfer) {
  return Transfer.Excuse ? StringRef(Transfer.Excuse->Reason)
                         : "not accounted for; see 'cfi-tables verify'";
}

} // namespace cfi::report
