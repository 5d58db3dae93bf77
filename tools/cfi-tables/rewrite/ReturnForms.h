//===- ReturnForms.h - The code of markers and return checks --------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Compiled code and assembly get the same bytes. cfi_returns.h explains them.

#ifndef CFI_REWRITE_RETURNFORMS_H
#define CFI_REWRITE_RETURNFORMS_H

#include "facts/Facts.h"
#include "security/cfi/cfi_returns.h"
#include "support/Options.h"

#include <optional>

namespace cfi {

/// Holds an object's struct cfi_lead records, until the link.
constexpr char LeadsSection[] = ".cfi.leads";
/// Every object whose returns are checked refers to this.
constexpr char ReturnMiss[] = "__cfi_return_miss";
constexpr char JumpMiss[] = "__cfi_jump_miss";

/// What takes the place of a ret: some bytes, a call, and more bytes.
struct ReturnCheck {
  ReturnCheck(ReturnForm Form, Node Own, Node Likeliest);

  std::string Before;
  llvm::StringRef Callee;
  std::string After;
  /// Where in \c Before the first label lies, and where its own does.
  size_t FixedBytes, OwnAt;
};

/// What follows a call.
std::string marker(Node Label, bool Skipped);

/// Assembly that records a struct cfi_lead.
std::string leadDirective(Node From, Node To);

/// The label of a call to a thunk, if \p Symbol names one.
std::optional<Node> thunkLabel(llvm::StringRef Symbol);

/// Visits each check that the link has not yet changed, with its offset.
void findChecks(llvm::StringRef Code,
                llvm::function_ref<void(size_t, ReturnForm, Node Own)> Visit);

} // namespace cfi

#endif
