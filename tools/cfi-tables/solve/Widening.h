//===- Widening.h - What each broken assumption adds to the sets ----------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SOLVE_WIDENING_H
#define CFI_SOLVE_WIDENING_H

#include "facts/Facts.h"

namespace cfi {

class Solution;

/// A source line where a function on its way to a call is not plainly assigned.
struct Widening {
  Location At;
  Breach Why;
  /// A site of the set that gains most by the line, and that set's size.
  const Site *Call;
  size_t With, Without;
  /// One of the functions gained or, if none is, one that passes the line.
  const Function *Example;
};

/// Sorted by falling gain, then by place. \p All has one record per function.
std::vector<Widening> findWidenings(const Facts &All, const Solution &Solved);

} // namespace cfi

#endif
