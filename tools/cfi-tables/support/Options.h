//===- Options.h - Our own options, ahead of clang's or lld's -------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_SUPPORT_OPTIONS_H
#define CFI_SUPPORT_OPTIONS_H

#include "security/cfi/cfi_format.h"

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <string>
#include <vector>

namespace cfi {

/// The name under which clang runs this program as its linker. CMake looks for
/// one that ends in "-ld".
constexpr char LinkerName[] = "cfi-tables-ld";

/// How a return is checked; see rewrite/ReturnForms.h.
enum class ReturnForm {
  Plain,       ///< Changes %r10, %r11 and the flags.
  Jump,        ///< The same, and leaves by a jump through %r11.
  Retpoline,   ///< As Jump, and that jump is a retpoline.
  KeepsR10,    ///< For the conventions that leave only %r11 to the callee.
  Transparent, ///< Changes nothing, and always searches.
};

struct Options {
  /// Takes ours out of \p Args, expands response files, and keeps the rest.
  static Options parse(llvm::ArrayRef<std::string> Args);

  /// Hands ours to the plugin and the linker that clang will run.
  void bequeath() const;
  static Options inherited();

  bool loadsAnywhere() const { return Movable || Pinned; }

  cfi_image_kind Kind = CFI_IMAGE_PROGRAM;
  /// Without this a kernel or module gets its rules, and no guard or policy.
  bool ChecksCalls = true;
  /// The form for ordinary functions, unless returns go unchecked.
  std::optional<ReturnForm> Returns;
  bool Movable = false;
  /// Why a position-independent module cannot move; only its link is told.
  std::optional<std::string> Pinned;
  /// Movable code does without random stacks and encrypted return addresses.
  bool WrappersOnly = false;
  /// A kernel or module is compiled with -mretpoline; see rewrite/Retpoline.h.
  bool Retpoline = false;
  bool Plain = false;
  /// Debug information is there only for the analysis.
  bool DropDebugInfo = false;
  /// The output is the unit's offer, not its object; see rewrite/Inline.h.
  bool Offer = false;
  std::string KernelId;
  std::vector<std::string> RuleFiles, Offers;
  /// With any of these files or directories, the code is isolated.
  std::vector<std::string> Contracts;
  std::vector<std::string> Ours, Others;
};

} // namespace cfi

#endif
