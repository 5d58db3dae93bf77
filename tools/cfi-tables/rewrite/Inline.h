//===- Inline.h - Inlining across units -----------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A call that is not made needs no marker and no check. A unit lends the
// functions that its "inline" rules name: it is compiled a second time, to an
// offer that holds only their bitcode, and other units take copies from that.
//
// All of this follows the taking of facts, so the analysis never sees a copy.
// A copy's indirect calls go through the thunks of the original's.

#ifndef CFI_REWRITE_INLINE_H
#define CFI_REWRITE_INLINE_H

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/ValueHandle.h"

#include <string>
#include <vector>

namespace llvm {
class Constant;
class Function;
class GlobalValue;
class Module;
} // namespace llvm

namespace cfi {

class Facts;
struct Rules;

/// What a unit lends, which both of its compilations must see alike.
class Loan {
public:
  /// Unless it \p SharesStatics, a function that uses one is not lent. In a
  /// module, a shared static could not move.
  Loan(llvm::Module &M, const Rules &R, const Facts &Out, bool SharesStatics);

  /// For the unit's object: keeps all that a copy may need.
  void secure();
  /// For the unit's offer: discards everything else.
  void isolate();

  /// The numbers of the indirect calls in what is lent.
  llvm::DenseSet<uint32_t> Sites;

private:
  void reach(llvm::Constant &Operand, bool Called);
  std::string sharedName(const llvm::GlobalValue &Local) const;

  llvm::Module &M;
  std::string Unit;
  bool SharesStatics;
  /// The named functions, and the inline functions that they call.
  llvm::SetVector<llvm::Function *> Bodies;
  /// Local symbols that a copy refers to.
  llvm::SetVector<llvm::GlobalValue *> Shared;
  /// Those that a copy would refer to, and cannot.
  std::vector<llvm::WeakTrackingVH> Private;
  llvm::SetVector<llvm::GlobalValue *> Taken;
};

/// Gives \p M the functions that it calls, from the offers of other units.
void borrow(llvm::Module &M, llvm::ArrayRef<std::string> Offers);

} // namespace cfi

#endif
