//===- Inline.cpp - Inlining across units ---------------------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "rewrite/Inline.h"
#include "facts/Extract.h"
#include "facts/Rules.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Transforms/IPO/FunctionImport.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace cfi {

/// Takes out of an offer each function whose copy would need \p Lost.
static void withdraw(Value &Lost) {
  SetVector<Value *> Needs;
  SetVector<llvm::Function *> Withdrawn;
  Needs.insert(&Lost);
  for (size_t Next = 0; Next < Needs.size(); ++Next)
    for (User *By : Needs[Next]->users()) {
      auto *I = dyn_cast<Instruction>(By);
      if (!I)
        Needs.insert(By);
      else if (Withdrawn.insert(I->getFunction()) &&
               I->getFunction()->hasLocalLinkage())
        Needs.insert(I->getFunction());
    }
  for (llvm::Function *F : Withdrawn)
    F->deleteBody();
}

/// Such as a string, of which a second copy is as good as the first.
static bool isLiteral(const GlobalValue &Global) {
  auto *V = dyn_cast<GlobalVariable>(&Global);
  return V && V->hasLocalLinkage() && V->isConstant() && !V->hasSection() &&
         V->hasGlobalUnnamedAddr() && isa<ConstantData>(V->getInitializer());
}

/// Has \p F inlined everywhere, with the statics that it would have inlined.
/// Left alone they would gain callers, or be out of a copy's reach, and so stay
/// calls.
static void force(llvm::Function &F) {
  constexpr unsigned SmallBeforeOptimising = 100;
  F.addFnAttr(Attribute::AlwaysInline);
  for (Instruction &I : instructions(F)) {
    auto *Call = dyn_cast<CallBase>(&I);
    llvm::Function *Callee = Call ? Call->getCalledFunction() : nullptr;
    if (!Callee || !Callee->hasLocalLinkage() ||
        Callee->hasFnAttribute(Attribute::NoInline) ||
        Callee->hasFnAttribute(Attribute::AlwaysInline))
      continue;
    if (Callee->hasOneUse())
      force(*Callee);
    else if (Callee->getInstructionCount() <= SmallBeforeOptimising)
      Callee->addFnAttr(Attribute::InlineHint);
  }
}

Loan::Loan(Module &M, const Rules &R, const Facts &Out, bool SharesStatics)
    : M(M), Unit(Out.unit()), SharesStatics(SharesStatics) {
  for (const auto &[File, Name] : R.Inlined) {
    // Which functions there are depends on the options, and none is needed.
    llvm::Function *F =
        namesFile(File, M.getSourceFileName()) ? M.getFunction(Name) : nullptr;
    if (!F || !F->hasExactDefinition() ||
        F->hasFnAttribute(Attribute::NoInline))
      continue;
    force(*F);
    if (!F->hasLocalLinkage())
      Bodies.insert(F);
  }
  for (size_t Next = 0; Next < Bodies.size(); ++Next)
    for (Instruction &I : instructions(*Bodies[Next])) {
      auto *Call = dyn_cast<CallBase>(&I);
      if (auto Number = Call ? bundledNumber(*Call) : std::nullopt)
        Sites.insert(*Number);
      for (Use &Operand : I.operands())
        if (auto *Value = dyn_cast<Constant>(Operand))
          reach(*Value, Call && Call->isCallee(&Operand));
    }
}

void Loan::reach(Constant &Operand, bool Called) {
  auto *Global = dyn_cast<GlobalValue>(&Operand);
  if (!Global) {
    for (Use &Part : Operand.operands())
      if (auto *Value = dyn_cast<Constant>(Part))
        reach(*Value, /*Called=*/false);
    return;
  }
  if (!Called && Global->getValueType()->isFunctionTy())
    Taken.insert(Global);
  if (!Global->hasLocalLinkage() || isLiteral(*Global))
    return;
  auto *F = dyn_cast<llvm::Function>(Global);
  // One that is passed as an argument may be called once that is inlined.
  if (F && (F->hasFnAttribute(Attribute::AlwaysInline) ||
            (Called && F->hasFnAttribute(Attribute::InlineHint)))) {
    Bodies.insert(F);
    if (Called)
      return;
  }
  if (SharesStatics && !isa<GlobalIFunc>(Global))
    Shared.insert(Global);
  else
    Private.emplace_back(Global);
}

std::string Loan::sharedName(const GlobalValue &Local) const {
  return SharedPrefix +
         utohexstr(Facts(Unit).function(symbolOf(Local), /*Local=*/true));
}

void Loan::secure() {
  for (GlobalValue *Local : Shared)
    GlobalAlias::create(GlobalValue::ExternalLinkage, sharedName(*Local), Local)
        ->setVisibility(GlobalValue::HiddenVisibility);
  // The optimiser would give each the name of its alias, which the link drops.
  appendToCompilerUsed(M, Shared.getArrayRef());
  // Here it may see through a pointer that a copy still calls.
  appendToCompilerUsed(M, Taken.getArrayRef());
}

void Loan::isolate() {
  M.setModuleInlineAsm("");
  for (GlobalValue *Local : Shared) {
    Local->setName(sharedName(*Local));
    Local->setLinkage(GlobalValue::ExternalLinkage);
    Local->setVisibility(GlobalValue::HiddenVisibility);
  }
  for (GlobalValue *Global :
       SmallVector<GlobalValue *>(make_pointer_range(M.global_values()))) {
    auto *F = dyn_cast<llvm::Function>(Global);
    if (Global->isDeclaration() || isLiteral(*Global) ||
        (F && Bodies.contains(F)))
      continue;
    // A static probe's assembly needs its variable's address as a constant.
    bool Near = Global->isDSOLocal();
    if (Global->hasAppendingLinkage() || !convertToDeclaration(*Global))
      Global->eraseFromParent();
    else
      Global->setDSOLocal(Near);
  }
  for (Value *Static : Private)
    withdraw(*Static);
  // Types would be described twice in each unit that takes a copy.
  stripNonLineTableDebugInfo(M);
}

void borrow(Module &M, ArrayRef<std::string> Offers) {
  if (Offers.empty())
    return;
  auto All = std::make_unique<Module>("offers", M.getContext());
  All->setDataLayout(M.getDataLayout());
  All->setTargetTriple(M.getTargetTriple());
  Linker Joiner(*All);
  for (const std::string &Path : Offers) {
    auto File = check(MemoryBuffer::getFile(Path), Path);
    auto Offer = check(parseBitcodeFile(*File, M.getContext()), Path);
    if (Offer->getSourceFileName() != M.getSourceFileName() &&
        Joiner.linkInModule(std::move(Offer)))
      fatal(Path + ": cannot be joined with the other offers");
  }
  for (GlobalValue &Global : All->global_values()) {
    if (Global.hasLocalLinkage())
      continue;
    // The linker would rename ours, and the facts know it by its name.
    if (GlobalValue *Ours = M.getNamedValue(Global.getName());
        Ours && Ours->hasLocalLinkage())
      withdraw(Global);
    if (!Global.isDeclaration())
      Global.setLinkage(GlobalValue::AvailableExternallyLinkage);
  }

  // An object with more than one compile unit would confuse ctfconvert(1).
  if (M.debug_compile_units().empty())
    StripDebugInfo(*All);
  DebugInfoFinder Described;
  Described.processModule(*All);
  if (NamedMDNode *Units = All->getNamedMetadata("llvm.dbg.cu"))
    Units->eraseFromParent();
  if (Linker::linkModules(M, std::move(All), Linker::LinkOnlyNeeded))
    fatal(M.getSourceFileName() + ": cannot take functions from the offers");
  for (DISubprogram *Function : Described.subprograms())
    if (Function->isDefinition())
      Function->replaceUnit(*M.debug_compile_units_begin());
}

} // namespace cfi
