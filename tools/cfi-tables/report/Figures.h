//===- Figures.h - How tight a binary's policy is -------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REPORT_FIGURES_H
#define CFI_REPORT_FIGURES_H

#include "verify/Audit.h"

namespace cfi::report {

/// The number of targets at each of some sites. Each figure is 0 without sites.
class Distribution {
public:
  void add(uint64_t Targets);

  uint64_t sites() const { return Sites; }
  uint64_t sitesWith(uint64_t Targets) const;
  double mean() const;
  /// The lower one, if there are two.
  uint64_t median() const;
  uint64_t max() const;
  double shareAtMost(uint64_t Targets) const;

private:
  std::map<uint64_t, uint64_t> SitesByTargets;
  uint64_t Sites = 0;
  uint64_t Total = 0;
};

/// What the policy allows beside what matching by C type would, at the same
/// sites.
struct Comparison {
  void add(const verify::TargetSet &Set);

  /// Unlike the distributions, includes the sites that have no target.
  uint64_t Sites = 0;
  Distribution Policy, Signatures;
};

struct Site {
  uint64_t Address;
  std::optional<verify::SourceLine> Source;
};

struct SetUse {
  const verify::TargetSet *Set;
  std::vector<Site> Sites;
  /// The members' names, sorted.
  std::vector<std::string> Targets;
  /// Of the sum of targets over all sites, from 0 to 1.
  double Share = 0;
};

struct Figures {
  explicit Figures(verify::Audit &A);

  const verify::Audit &A;
  Comparison Calls;
  /// With the copies of an inlined call taken once. Absent without line tables.
  std::optional<Comparison> SourceCalls;
  /// By falling share.
  std::vector<SetUse> Sets;
  uint64_t ForeignSets = 0;
};

void printText(const Figures &F, llvm::raw_ostream &OS);
void printJSON(const Figures &F, llvm::raw_ostream &OS, unsigned Indent);

/// The policy's reason, or that it has none.
llvm::StringRef reasonFor(const verify::Unguarded &Transfer);

} // namespace cfi::report

#endif
