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

void Comparison::add(uint64_t Targets, uint64_t SignatureTargets) {
  ++Sites;
  if (!Targets)
    return;
  Policy.add(Targets);
  Signatures.add(SignatureTargets);
}

std::vector<SetUse> setsOf(Audit &A) {
  std::vector<SetUse> Sets;
  for (const TargetSet &Set : A.Policy.Sets) {
    if (!Set.Table.Size)
      A.B.refuse("damaged policy: set " + Set.Name + " has no table");
    SetUse Use{
        Set.Name, Set.Node,    Set.Type, Set.Foreign, Set.SignatureTargets,
        {},       Set.Members, {}};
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

static StringRef familyOf(const SetUse &Use) {
  return StringRef(Use.Name).split(" of ").first;
}

static uint64_t sizeOfUnion(ArrayRef<const SetUse *> Sets) {
  std::set<uint64_t> Members;
  for (const SetUse *Use : Sets)
    Members.insert(Use->Members.begin(), Use->Members.end());
  return Members.size();
}

static std::optional<Comparison> bySource(ArrayRef<SetUse> Sets) {
  // A macro puts several calls in one place, so the set tells them apart. A
  // site without a line counts by itself.
  Comparison Distinct;
  std::map<std::tuple<unsigned, unsigned, uint32_t, StringRef, StringRef>,
           SmallVector<const SetUse *, 1>>
      Calls;
  for (const SetUse &Use : Sets)
    for (const Site &S : Use.Sites)
      if (const std::optional<SourceLine> &At = S.Source; !At)
        Distinct.add(Use.Members.size(), Use.SignatureTargets);
      else if (auto &Copies = Calls[{At->Line, At->Column, Use.Type, At->File,
                                     familyOf(Use)}];
               Copies.empty() || Copies.back() != &Use)
        Copies.push_back(&Use);
  if (Calls.empty())
    return std::nullopt;
  for (ArrayRef<const SetUse *> Copies : make_second_range(Calls))
    Distinct.add(sizeOfUnion(Copies), Copies[0]->SignatureTargets);
  return Distinct;
}

static std::vector<Family> familiesOf(ArrayRef<SetUse> Sets) {
  std::map<StringRef, SmallVector<const SetUse *, 1>> ByName;
  for (const SetUse &Use : Sets)
    ByName[familyOf(Use)].push_back(&Use);
  std::vector<Family> Found;
  for (const auto &[Name, Uses] : ByName) {
    Family F{Name.str(), Uses.size()};
    if (all_of(Uses, [&](const SetUse *Use) { return Use->Name == F.Name; }))
      continue;
    F.Targets = sizeOfUnion(Uses);
    for (const SetUse *Use : Uses) {
      F.Sites += Use->Sites.size();
      F.Share += Use->Share;
    }
    Found.push_back(std::move(F));
  }
  stable_sort(Found, [](const Family &X, const Family &Y) {
    return X.Share > Y.Share;
  });
  return Found;
}

Tally::Tally(std::vector<SetUse> Uses)
    : Sets(std::move(Uses)), SourceCalls(bySource(Sets)) {
  uint64_t Total = 0;
  for (const SetUse &Use : Sets) {
    for (size_t N = 0; N < Use.Sites.size(); ++N)
      Calls.add(Use.Members.size(), Use.SignatureTargets);
    Total += Use.Sites.size() * Use.Members.size();
  }
  for (SetUse &Use : Sets)
    Use.Share = ratio(Use.Sites.size() * Use.Targets.size(), Total);
  stable_sort(Sets, [](const SetUse &X, const SetUse &Y) {
    return std::tuple(Y.Share, Y.Sites.size(), StringRef(X.Name)) <
           std::tuple(X.Share, X.Sites.size(), StringRef(Y.Name));
  });
  Families = familiesOf(Sets);
}

Figures::Figures(Audit &A, ArrayRef<std::string> Modules)
    : Tally(setsOf(A)), A(A),
      ForeignSets(count_if(Sets, [](const SetUse &S) { return S.Foreign; })) {
  if (A.Policy.Returns) {
    ReturnSites All;
    All.add(A);
    Returns.emplace(All, A.Returns.Allowed);
  }
  if (!Modules.empty())
    Loaded = addModules(A, Modules);
}

std::string nameAt(const Binary &B, uint64_t Address) {
  const Symbol *Owner = B.owner(Address);
  return Owner ? printable(Owner->Name) : B.place(Address);
}

StringRef reasonFor(const Unguarded &Transfer) {
  return Transfer.Excuse ? StringRef(Transfer.Excuse->Reason)
                         : "not accounted for; see 'cfi-tables verify'";
}

} // namespace cfi::report
