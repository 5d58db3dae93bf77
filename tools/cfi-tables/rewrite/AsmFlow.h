//===- AsmFlow.h - Flow facts from assembly -------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_REWRITE_ASMFLOW_H
#define CFI_REWRITE_ASMFLOW_H

#include "facts/Facts.h"
#include "rewrite/AsmListing.h"
#include "rewrite/AsmSymbols.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace cfi {

/// Told of each indirect call or jump, and of the node that holds its target.
using AsmSiteHandler = llvm::function_ref<void(const AsmStatement &, Node)>;

/// Adds to \p F how pointers move through the code and data of \p Listing.
void addAssemblyFlows(const AsmListing &Listing, AsmSymbols &Symbols, Facts &F,
                      bool TypedWords, AsmSiteHandler OnSite);

} // namespace cfi

#endif
