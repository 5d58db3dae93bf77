//===- Relation.h - Pairs of words, looked up by the first ----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The words come from the file, and may be those that DenseMap keeps for
// itself.

#ifndef CFI_VERIFY_RELATION_H
#define CFI_VERIFY_RELATION_H

#include "llvm/ADT/STLExtras.h"

#include <vector>

namespace cfi::verify {

class Relation {
public:
  using Pair = std::pair<uint64_t, uint64_t>;

  void add(uint64_t Key, uint64_t Value) { Pairs.push_back({Key, Value}); }
  /// Must come between an addition and the next look-up.
  void seal() {
    std::sort(Pairs.begin(), Pairs.end());
    Pairs.erase(llvm::unique(Pairs), Pairs.end());
  }

  llvm::ArrayRef<Pair> all() const { return Pairs; }
  auto operator[](uint64_t Key) const {
    return llvm::make_second_range(llvm::make_range(
        std::lower_bound(Pairs.begin(), Pairs.end(), Pair(Key, 0)),
        std::upper_bound(Pairs.begin(), Pairs.end(), Pair(Key, UINT64_MAX))));
  }
  bool has(uint64_t Key) const { return !(*this)[Key].empty(); }
  bool has(uint64_t Key, uint64_t Value) const {
    return std::binary_search(Pairs.begin(), Pairs.end(), Pair(Key, Value));
  }

  /// \p From, and all that follows from it in any number of steps; sorted.
  std::vector<uint64_t> closure(std::vector<uint64_t> From) const;

private:
  std::vector<Pair> Pairs;
};

} // namespace cfi::verify

#endif
