//===- Redirect.cpp - Takes over the wrappers of single instructions ------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A header's inline function has a copy in every unit that uses it, so these
// rules hold for all units, and come before inlining.

#include "rewrite/Splice.h"
#include "support/Diagnostics.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace cfi {

static bool wrapsAssembly(const llvm::Function *F) {
  return F && F->hasLocalLinkage() &&
         any_of(instructions(F), [](const Instruction &I) {
           const auto *Call = dyn_cast<CallBase>(&I);
           return Call && Call->isInlineAsm();
         });
}

void redirectWrappers(Module &M, const StateRules &R) {
  for (const StateRules::Redirection &Rule : R.Redirections) {
    bool Scoped = !Rule.File.empty();
    if (Scoped && !namesFile(Rule.File, M.getSourceFileName()))
      continue;
    bool Applied = false;
    // Without a scope, the name alone could match an unrelated function.
    llvm::Function *F = M.getFunction(Rule.Wrapper);
    if (Scoped ? F != nullptr : wrapsAssembly(F)) {
      F->replaceUsesWithIf(
          M.getOrInsertFunction(Rule.Replacement, F->getFunctionType())
              .getCallee(),
          [&](Use &U) {
            const auto *I = dyn_cast<Instruction>(U.getUser());
            bool Wanted =
                !Scoped || (I && I->getFunction()->getName() == Rule.Caller);
            Applied |= Wanted;
            return Wanted;
          });
      if (F->use_empty() && F->hasLocalLinkage())
        F->eraseFromParent();
    }
    if (Scoped && !Applied)
      fatal(Rule.Place + ": " + Rule.Caller + " in " + Rule.File +
            " no longer calls " + Rule.Wrapper);
  }
}

} // namespace cfi
