//===- Translate.h - Contracts as C ---------------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_ISOLATE_TRANSLATE_H
#define CFI_ISOLATE_TRANSLATE_H

#include "isolate/Contracts.h"

namespace cfi::isolate {

/// Starts the name of everything that the rewriter copies.
constexpr char HookPrefix[] = "__lxfi_hook_";

/// The hook that does a contract's "pre" or "post". It takes the parameters,
/// then in "post" any result, then the gate's struct lxfi_call or the
/// pointer that the module calls.
std::string hookName(const Contract &C, bool Pre);

/// C that defines the hooks of \p Needed and asserts their prototypes, under
/// the annotation files' own lines.
std::string translate(const Contracts &All,
                      llvm::ArrayRef<const Contract *> Needed);

} // namespace cfi::isolate

#endif
