//===- Policy.h - The sets, tables and indexes of one binary --------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_LINK_POLICY_H
#define CFI_LINK_POLICY_H

#include "facts/Facts.h"

#include <optional>

namespace cfi {

class Doors;
class Linked;
class Returns;
class ScratchFile;
class Solution;
struct Options;
struct Rules;

struct Policy {
  /// Without a solution, as for a module, every set is empty.
  Policy(const Facts &All, const Linked &Draft, const Solution *Solved);

  struct Target {
    Node Id;
    /// Its entry is \c Bias bytes after this symbol.
    std::string Symbol;
    unsigned Bias;
    /// Whether a direct jump to it lands where its pointer does.
    bool Direct;
    /// Set if it has room for an index.
    std::optional<uint32_t> Index;
  };
  struct Table {
    std::vector<uint32_t> Members; ///< Positions in Targets.
    /// The mask, then the slots, each 0 or a position in Targets plus 1.
    std::vector<uintptr_t> Words;
  };
  struct Set {
    const Site *Example;
    uint32_t Table, TypeTargets;
    bool Foreign;
  };

  std::vector<Target> Targets;
  std::vector<Table> Tables;
  std::vector<Set> Sets;
  /// Whether the thunks end in retpolines.
  bool Retpolines;
};

/// The assembly for a policy. Bulky arrays are left in \p Arrays.
std::string emitPolicy(const Policy &P, const Returns *Back, const Facts &All,
                       const Solution *Solved, const Options &O, const Rules &R,
                       const Doors &D, const ScratchFile &Arrays);

/// The assembly for an image that only names its kernel.
std::string emitIdentity(const Options &O, bool Mixed);

} // namespace cfi

#endif
