//===- Assumptions.h - Lists the lines that break the assumptions ---------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SOLVE_ASSUMPTIONS_H
#define CFI_SOLVE_ASSUMPTIONS_H

#include "facts/Facts.h"

namespace cfi {

class Solution;

/// Writes the list to \p Binary.assumptions, and sums it up in a line.
void listAssumptions(const Facts &All, const Solution &Solved,
                     llvm::StringRef Binary);

} // namespace cfi

#endif
