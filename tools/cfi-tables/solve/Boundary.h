//===- Boundary.h - Facts that only the whole link can state --------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SOLVE_BOUNDARY_H
#define CFI_SOLVE_BOUNDARY_H

#include "facts/Facts.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace cfi {

struct Rules;

/// The token for every function outside a hosted program.
Node foreignCode();

/// The node for the program's own functions that outside code may get hold of.
/// It is taken to hand one back only as a pointer of the function's own type.
Node lentCode();

/// Leaves one record per function, sorted by id.
void mergeFunctions(Facts &All);

/// States what code without facts, such as the C library, can do to a program.
void addOutsideWorld(Facts &All,
                     llvm::function_ref<bool(llvm::StringRef)> IsExported);

/// The kernel resolves ifuncs in place, so the address of one is the address
/// of an implementation.
void resolveIFuncs(Facts &All);

/// Adds the rules' flows. Fails if one names a node that is not there.
void addStatedFlows(Facts &All, const Rules &R);

/// Fails unless each interposition met its function, with an equal type.
void checkInterpositions(const Facts &All, const Rules &R, bool Module,
                         llvm::function_ref<bool(llvm::StringRef)> IsDefined);

} // namespace cfi

#endif
