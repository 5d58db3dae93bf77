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

void Comparison::add(const SetUse &Set) {
  ++Sites;
  if (Set.Targets.empty())
    return;
  Policy.add(Set.Targets.size());
  Signatures.add(Set.SignatureTargets);
}

std::vector<SetUse> setsOf(Audit &A) {
  std::vector<SetUse> Sets;
  for (const TargetSet &Set : A.Policy.Sets) {
    if (!Set.Table.Size)
      A.B.refuse("damaged policy: set " + Set.Name + " has no table");
    cfi_set Raw = A.B.read<cfi_set>(Set.Address).value_or(cfi_set{});
    SetUse Use{Set.Name,    Raw.cs_node,          Raw.cs_type,
               Set.Foreign, Set.SignatureTargets, {},
               {}};
    for (uint64_t Member : Set.Members)
      Use.Targets.push_back(A.B.place(Member));
    sort(Use.Targets);
    Sets.push_back(std::move(Use));
  }
  for (const CallSite &Call : A.Sites) {
    std::optional<SourceLine> At = A.sources().lookUp(Call.Address);
    if (At && !At->Line)
      At.reset();
    Sets[Call.Set].Sites.push_back({A.B.place(Call.Address), At, ""});
  }
  return Sets;
}

Tally::Tally(std::vector<SetUse> Uses) : Sets(std::move(Uses)) {
  uint64_t Total = 0;
  Comparison Distinct;
  bool HasLines = false;
  for (const SetUse &Use : Sets) {
    // A macro puts several calls in one place, so the set tells them apart. A
    // site without a line counts by itself.
    std::set<std::tuple<unsigned, unsigned, StringRef>> Seen;
    for (const Site &S : Use.Sites) {
      const std::optional<SourceLine> &At = S.Source;
      if (!At || Seen.insert({At->Line, At->Column, At->File}).second)
        Distinct.add(Use);
      Calls.add(Use);
      Total += Use.Targets.size();
    }
    HasLines |= !Seen.empty();
  }
  if (HasLines)
    SourceCalls = std::move(Distinct);

  for (SetUse &Use : Sets)
    Use.Share = ratio(Use.Sites.size() * Use.Targets.size(), Total);
  stable_sort(Sets, [](const SetUse &X, const SetUse &Y) {
    return std::tuple(Y.Share, Y.Sites.size(), StringRef(X.Name)) <
           std::tuple(X.Share, X.Sites.size(), StringRef(Y.Name));
  });
}

Figures::Figures(Audit &A, ArrayRef<std::string> Modules)
    : Tally(setsOf(A)), A(A),
      ForeignSets(count_if(Sets, [](const SetUse &S) { return S.Foreign; })) {
  if (!Modules.empty())
    Loaded = addModules(A, Modules);
}

StringRef reasonFor(const Unguarded &Transfer) {
  return Transfer.Excuse ? StringRef(Transfer.Excuse->Reason)
                         : "not accounted for; see 'cfi-tables verify'";
}

} // namespace cfi::report
