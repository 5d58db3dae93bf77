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

struct Site {
  std::string Place;
  std::optional<verify::SourceLine> Source;
  /// Empty in the binary that the report is about.
  std::string Module;
};

struct SetUse {
  std::string Name;
  /// These two identify a set in every binary.
  uint64_t Node;
  uint32_t Type;
  bool Foreign;
  uint32_t SignatureTargets;
  std::vector<Site> Sites;
  /// A number for each member, which is the same in all sets of a Tally.
  std::vector<uint64_t> Members;
  /// Their names, sorted.
  std::vector<std::string> Targets;
  /// Of the sum of targets over all sites, from 0 to 1.
  double Share = 0;
};

/// A binary's sets, with the members that its tables hold.
std::vector<SetUse> setsOf(verify::Audit &A);

/// What the policy allows beside what matching by C type would, at the same
/// sites.
struct Comparison {
  void add(uint64_t Targets, uint64_t SignatureTargets);

  /// Unlike the distributions, includes the sites that have no target.
  uint64_t Sites = 0;
  Distribution Policy, Signatures;
};

/// The sets named "NAME of RECEIVER", among which a call's copies are divided,
/// and the undivided NAME.
struct Family {
  std::string Name;
  uint64_t Sets = 0, Sites = 0;
  /// The number of functions that are in any of the sets.
  uint64_t Targets = 0;
  double Share = 0;
};

/// The figures for the sites of some sets.
struct Tally {
  explicit Tally(std::vector<SetUse> Uses);

  /// By falling share.
  std::vector<SetUse> Sets;
  std::vector<Family> Families;
  Comparison Calls;
  /// With the copies of an inlined call taken once, and given the targets of
  /// them all. Absent without line tables.
  std::optional<Comparison> SourceCalls;
};

/// The returns that have one label, which are usually those of a function.
struct Returner {
  std::string Name;
  uint64_t Returns = 0, Targets = 0;
  /// Of the sum of targets over all returns.
  double Share = 0;
};

/// The checks and the markers of some binaries, by label.
struct ReturnSites {
  void add(const verify::Audit &A);
  void add(const ReturnSites &Other);

  std::map<uint64_t, Returner> Returners;
  std::map<uint64_t, uint64_t> Markers;
};

/// A return's targets are the markers that it accepts.
struct ReturnTally {
  ReturnTally(const ReturnSites &All, const verify::Relation &Allowed);

  /// Unlike the distribution, includes the returns that have no target.
  uint64_t Sites = 0;
  /// A program's returns that may also go to code without markers.
  uint64_t ToOutside = 0;
  Distribution Targets;
  /// By falling share.
  std::vector<Returner> Widest;
};

/// A kernel with some modules loaded, all at once.
struct WithModules {
  size_t Modules;
  Tally KernelSites, AllSites;
  /// The binaries that fail verify, and those whose targets' types are unknown.
  std::vector<std::string> Unverified, Untyped;
  /// The modules left out, because the kernel has them compiled in.
  std::vector<std::string> BuiltIn;
  /// Of all the binaries; absent if the kernel's go unchecked.
  std::optional<ReturnTally> Returns;
};

/// Fails, with its name, on a module that is not for this kernel.
WithModules addModules(verify::Audit &Kernel,
                       llvm::ArrayRef<std::string> Paths);

struct Figures : Tally {
  Figures(verify::Audit &A, llvm::ArrayRef<std::string> Modules);

  const verify::Audit &A;
  uint64_t ForeignSets;
  std::optional<ReturnTally> Returns;
  std::optional<WithModules> Loaded;
};

void printText(const Figures &F, llvm::raw_ostream &OS);
void printJSON(const Figures &F, llvm::raw_ostream &OS, unsigned Indent);

/// Prints the ranges of addresses at which a permitted transfer can arrive.
void printReachable(const verify::Audit &A, llvm::raw_ostream &OS);

/// The name of the function that holds an address.
std::string nameAt(const verify::Binary &B, uint64_t Address);

/// The policy's reason, or that it has none.
llvm::StringRef reasonFor(const verify::Unguarded &Transfer);

} // namespace cfi::report

#endif
