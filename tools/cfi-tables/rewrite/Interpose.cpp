//===- Interpose.cpp - Puts our functions in place of named ones ----------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Facts.h"
#include "facts/Rules.h"
#include "rewrite/Rewrite.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace cfi {

/// The function that a rule names, if this is the rule's unit.
static llvm::Function *subject(const Module &M,
                               const Rules::Interposition &Rule) {
  bool Here = StringRef("/" + M.getSourceFileName()).ends_with("/" + Rule.File);
  llvm::Function *F = Here ? M.getFunction(Rule.Function) : nullptr;
  return F && !F->isDeclaration() ? F : nullptr;
}

void interpose(Module &M, const Rules &R) {
  for (const Rules::Interposition &Rule : R.Interpositions) {
    llvm::Function *Original = subject(M, Rule);
    if (!Original)
      continue;
    // The name stays, on a function that only calls the replacement.
    auto *Front = llvm::Function::Create(Original->getFunctionType(),
                                         Original->getLinkage(), "", M);
    Front->copyAttributesFrom(Original);
    Front->setMetadata(LLVMContext::MD_kcfi_type,
                       Original->getMetadata(LLVMContext::MD_kcfi_type));
    Front->takeName(Original);
    Original->replaceAllUsesWith(Front);

    IRBuilder<> Builder(BasicBlock::Create(M.getContext(), "", Front));
    FunctionCallee Replacement =
        M.getOrInsertFunction(Rule.Replacement, Front->getFunctionType());
    CallInst *Call = Builder.CreateCall(
        Replacement, SmallVector<Value *>(make_pointer_range(Front->args())));
    Call->setAttributes(
        Front->getAttributes().removeFnAttributes(M.getContext()));
    if (Call->getType()->isVoidTy())
      Builder.CreateRetVoid();
    else
      Builder.CreateRet(Call);

    if (Rule.KeepOriginal) {
      Original->setName(Rule.Replacement + "_real");
      Original->setLinkage(GlobalValue::ExternalLinkage);
    } else {
      Original->eraseFromParent();
    }
  }
}

void describeInterpositions(const Module &M, const Rules &R, Facts &Out) {
  auto Describe = [&](const llvm::Function *F, const Twine &Role) {
    if (!F || F->isDeclaration())
      return;
    std::string Type;
    raw_string_ostream(Type) << *F->getFunctionType();
    Out.Functions.push_back(
        {nodeId(Role), Out.intern(F->getName()), 0, 0, Out.intern(Type)});
  };
  for (const Rules::Interposition &Rule : R.Interpositions) {
    Describe(subject(M, Rule), "replaced by " + Rule.Replacement);
    Describe(M.getFunction(Rule.Replacement), "replacing " + Rule.Replacement);
  }
}

} // namespace cfi
