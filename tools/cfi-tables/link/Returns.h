//===- Returns.h - The pairs of one binary, and its checks' first guesses -===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_LINK_RETURNS_H
#define CFI_LINK_RETURNS_H

#include "facts/Facts.h"
#include "security/cfi/cfi_returns.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace cfi {

class Linked;
class Solution;
struct Options;
struct Policy;
struct Rules;

/// A program's cfi_returns.cr_checked.
constexpr char CheckedSymbol[] = "cfi_checked";

class Returns {
public:
  /// Links the draft again with more arguments, and returns what lld prints.
  using Relink = llvm::function_ref<std::string(llvm::StringRef)>;

  Returns(const Facts &All, const Linked &Draft, const Policy &P,
          const Solution *Solved, const Options &O, const Rules &R, Relink Ask);

  /// Gives each check of the finished binary its likeliest label, and tells a
  /// program which of its code has checks.
  void finish(const std::string &Path) const;

  /// As struct cfi_returns has them. \c Pairs begins one slot early.
  std::vector<cfi_pair> Pairs;
  std::vector<cfi_lead> Leads;
  uint64_t Granules = 0;

private:
  void addAliases(const Facts &All, const Linked &Draft);
  void addStated(const Linked &Draft, const Rules &R);
  void addOutside(const Facts &All, const Linked &Draft, const Policy &P,
                  const Solution &Solved, const Rules &R, Relink Ask);
  void solve(const Policy &P, const Solution &Solved);
  void shareLabels(const Policy &P);
  void chooseLikeliest(const Facts &All, const Linked &Draft, const Policy &P);

  llvm::DenseMap<Node, Node> Likeliest;
  /// The label that a program's markers hold in place of a set's.
  llvm::DenseMap<Node, Node> Standing;
};

} // namespace cfi

#endif
