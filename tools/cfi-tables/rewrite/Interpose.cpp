//===- Interpose.cpp - Puts our functions in place of named ones ----------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Facts.h"
#include "facts/Rules.h"
#include "rewrite/Rewrite.h"
#include "rewrite/Splice.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace cfi {

static bool isUnitOf(const Module &M, const Rules::Interposition &Rule) {
  return StringRef("/" + M.getSourceFileName()).ends_with("/" + Rule.File);
}

/// The function that a rule names, if this is the rule's unit. Only one that is
/// to be replaced may be defined elsewhere.
static llvm::Function *subject(const Module &M,
                               const Rules::Interposition &Rule) {
  llvm::Function *F =
      isUnitOf(M, Rule) ? M.getFunction(Rule.Function) : nullptr;
  bool Replaced = Rule.Kind == Rules::Interposition::Replace;
  return F && (Replaced || !F->isDeclaration()) ? F : nullptr;
}

/// Each indirect call becomes a call of the gate, with the pointer first.
static void gate(llvm::Function &F, StringRef Gate) {
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    auto *Call = dyn_cast<CallInst>(&I);
    if (!Call || !Call->isIndirectCall())
      continue;
    SmallVector<Value *> Arguments{Call->getCalledOperand()};
    append_range(Arguments, Call->args());
    auto *Type = FunctionType::get(
        Call->getType(), map_to_vector(Arguments, std::mem_fn(&Value::getType)),
        /*isVarArg=*/false);
    Call->replaceAllUsesWith(IRBuilder<>(Call).CreateCall(
        F.getParent()->getOrInsertFunction(Gate, Type), Arguments));
    Call->eraseFromParent();
  }
}

/// Turns the variable that a rule names into a declaration of its replacement.
static void replaceVariable(Module &M, const Rules::Interposition &Rule) {
  GlobalVariable *V = M.getNamedGlobal(Rule.Function);
  if (!V || Rule.Kind != Rules::Interposition::Replace || !isUnitOf(M, Rule))
    return;
  V->setInitializer(nullptr);
  V->setLinkage(GlobalValue::ExternalLinkage);
  V->clearMetadata();
  V->setName(Rule.Replacement);
}

/// An array's replacement may have another length.
static std::string typeOf(const GlobalValue &Global) {
  std::string Text;
  if (auto *Array = dyn_cast<ArrayType>(Global.getValueType()))
    raw_string_ostream(Text)
        << "array of "
        << Global.getDataLayout().getTypeAllocSize(Array->getElementType())
        << "-byte elements";
  else
    raw_string_ostream(Text) << *Global.getValueType();
  return Text;
}

void interpose(Module &M, const Rules &R) {
  redirectWrappers(M, R.State);
  for (const Rules::Interposition &Rule : R.Interpositions) {
    replaceVariable(M, Rule);
    llvm::Function *Original = subject(M, Rule);
    if (!Original)
      continue;
    if (Rule.Kind == Rules::Interposition::Gate) {
      gate(*Original, Rule.Replacement);
      continue;
    }
    if (Original->isDeclaration()) {
      Original->replaceAllUsesWith(
          M.getOrInsertFunction(Rule.Replacement, Original->getFunctionType())
              .getCallee());
      continue;
    }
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

    if (Rule.Kind == Rules::Interposition::Interpose) {
      Original->setName(Rule.Replacement + "_real");
      Original->setLinkage(GlobalValue::ExternalLinkage);
    } else {
      Original->eraseFromParent();
    }
  }
}

void describeInterpositions(const Module &M, const Rules &R, Facts &Out) {
  auto Describe = [&](const GlobalValue *F, const Twine &Role) {
    Out.Functions.push_back(
        {nodeId(Role), Out.intern(F->getName()), 0, 0, Out.intern(typeOf(*F))});
  };
  for (const Rules::Interposition &Rule : R.Interpositions) {
    // Where it was put in, the replacement is declared with the type it needs.
    const GlobalValue *F = M.getNamedValue(Rule.Replacement);
    if (F && (isa<GlobalVariable>(F) ? isUnitOf(M, Rule) : !!subject(M, Rule)))
      Describe(F, "replaced by " + Rule.Replacement);
    else if (F && !F->isDeclaration())
      Describe(F, "replacing " + Rule.Replacement);
  }
}

} // namespace cfi
