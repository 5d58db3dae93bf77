//===- MovableData.cpp - Data that can move with the text -----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Every mapping of a module shows the same variables, so an address that a body
// works out is good until its call leaves the module. A static can move if no
// copy of its address outlives that call or reaches code in another mapping:
// it is only accessed, compared, and passed to bodies that do the same.
//
// A global never moves. The kernel's linker lets any later module import it,
// whatever EXPORT_SYMS says.
//
//===----------------------------------------------------------------------===//

#include "rewrite/MovableData.h"

#include "security/rerand/rerand_format.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

using Copies = SmallSetVector<const Value *, 16>;

static bool isBody(const Function *F) {
  return F && F->getSection() == RERAND_TEXT_SECTION;
}

static bool staysInCall(const CallBase &Call, const Use &U, Copies &Found) {
  if (!Call.isArgOperand(&U))
    return false;
  if (isa<MemIntrinsic>(Call))
    return true;
  unsigned Number = Call.getArgOperandNo(&U);
  // Only LEA can get at the address of a memory operand.
  if (const auto *Asm = dyn_cast<InlineAsm>(Call.getCalledOperand()))
    return Call.paramHasAttr(Number, Attribute::ElementType) &&
           !StringRef(Asm->getAsmString()).contains_insensitive("lea");
  const Function *Callee = Call.getCalledFunction();
  if (!isBody(Callee) || Number >= Callee->arg_size())
    return false;
  Found.insert(Callee->getArg(Number));
  return true;
}

/// Whether this use of the address keeps it, apart from the copies it adds.
static bool stays(const Use &U, Copies &Found) {
  const User *By = U.getUser();
  if (const auto *I = dyn_cast<Instruction>(By); I && !isBody(I->getFunction()))
    return false;
  if (isa<GEPOperator, PHINode, SelectInst, FreezeInst>(By)) {
    Found.insert(By);
    return true;
  }
  if (isa<StoreInst>(By))
    return U.getOperandNo() == StoreInst::getPointerOperandIndex();
  if (isa<AtomicRMWInst, AtomicCmpXchgInst>(By))
    return U.getOperandNo() == AtomicRMWInst::getPointerOperandIndex();
  if (const auto *Call = dyn_cast<CallBase>(By))
    return staysInCall(*Call, U, Found);
  return isa<LoadInst, ICmpInst>(By);
}

static bool canMove(const GlobalVariable &Variable) {
  // Any section but those for the cache's sake is one that others look through.
  if (!Variable.hasLocalLinkage() ||
      (Variable.hasSection() &&
       !Variable.getSection().starts_with(".data.read_")) ||
      Variable.getAlign().valueOrOne() > RERAND_PAGE_SIZE)
    return false;
  Copies Found;
  Found.insert(&Variable);
  for (size_t N = 0; N < Found.size(); ++N)
    for (const Use &U : Found[N]->uses())
      if (!stays(U, Found))
        return false;
  return true;
}

void cfi::moveData(Module &M) {
  std::vector<GlobalValue *> Moved;
  for (GlobalVariable &Variable : M.globals()) {
    Variable.removeDeadConstantUsers();
    if (!canMove(Variable))
      continue;
    // Modules can import even a static symbol, so it does not keep its name.
    Variable.setName(Variable.getName() + RERAND_BODY_SUFFIX);
    Variable.setSection(Variable.isConstant() ? RERAND_RODATA_SECTION
                                              : RERAND_DATA_SECTION);
    // A mergeable section would not be joined to the others of its name.
    Variable.setUnnamedAddr(GlobalValue::UnnamedAddr::None);
    Moved.push_back(&Variable);
  }
  // Otherwise a later pass turns a table of pointers into one of distances.
  appendToCompilerUsed(M, Moved);
}
