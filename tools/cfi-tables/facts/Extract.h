//===- Extract.h - Flow facts from a unit's bitcode -----------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_FACTS_EXTRACT_H
#define CFI_FACTS_EXTRACT_H

#include "facts/Facts.h"

#include <optional>

namespace llvm {
class CallBase;
class GlobalValue;
class Module;
} // namespace llvm

namespace cfi {

struct Rules;

/// Takes the facts of a module that no pass has changed yet, compiled with
/// debug information and clang's kCFI type hashes. Each indirect call's "kcfi"
/// bundle is left holding its index in Facts::Sites. A \p Hosted module runs
/// beside code that has no facts.
Facts extractFacts(llvm::Module &M, const Rules &R, bool Hosted);

/// The operand of a call's "kcfi" bundle.
std::optional<uint32_t> bundledNumber(const llvm::CallBase &Call);

/// The name of a global's symbol.
llvm::StringRef symbolOf(const llvm::GlobalValue &Global);

} // namespace cfi

#endif
