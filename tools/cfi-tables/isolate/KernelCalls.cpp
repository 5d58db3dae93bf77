//===- KernelCalls.cpp - Calls through what a module may have written -----===//
// SPDX-License-Identifier: BSD-2-Clause
//
// This pass is for the kernel, and for modules that are not isolated. Where a
// call's pointer was loaded from memory, the code asks whether any principal
// may write that part of its page. Only then does it go to the run time, with
// the names of the fields that the facts say it reads.

#include "facts/Extract.h"
#include "facts/Rules.h"
#include "isolate/Contracts.h"
#include "isolate/Isolate.h"
#include "security/lxfi/lxfi_format.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace cfi::isolate {
namespace {

using Names = SmallSetVector<StringRef, 2>;

/// What the calls make of one load.
struct Uses {
  SmallVector<CallBase *, 1> Calls;
  Names Fields;
};

class Origins {
public:
  explicit Origins(const Facts &Flows) : Flows(Flows) {
    for (const Fact &F : Flows.Flows)
      if (F.Flow.cf_kind == CFI_FACT_COPY && F.Flow.cf_pass & PassCode)
        Sources[F.Flow.cf_dst].push_back(F.Flow.cf_src);
  }

  /// The fields that a site's pointer comes from, through any variables.
  Names fieldsOf(uint32_t Site) const {
    Names Found;
    SetVector<Node> Reached;
    Reached.insert(Flows.Sites[Site].Callee);
    for (size_t N = 0; N < Reached.size(); ++N) {
      if (StringRef Name = Flows.nameOf(Reached[N]); isField(Name))
        Found.insert(Name);
      else if (auto It = Sources.find(Reached[N]); It != Sources.end())
        Reached.insert(It->second.begin(), It->second.end());
    }
    return Found;
  }

private:
  const Facts &Flows;
  DenseMap<Node, SmallVector<Node, 2>> Sources;
};

} // namespace

/// The loads that may give \p Pointer its value.
static SmallVector<LoadInst *, 2> loadsOf(Value *Pointer) {
  SmallVector<LoadInst *, 2> Found;
  SetVector<Value *> Reached;
  Reached.insert(Pointer);
  for (size_t N = 0; N < Reached.size(); ++N) {
    Value *V = Reached[N];
    if (auto *Load = dyn_cast<LoadInst>(V))
      Found.push_back(Load);
    else if (auto *Merge = dyn_cast<PHINode>(V))
      Reached.insert(Merge->value_op_begin(), Merge->value_op_end());
    else if (auto *Choice = dyn_cast<SelectInst>(V))
      Reached.insert(Choice->value_op_begin() + 1, Choice->value_op_end());
    else if (isa<IntToPtrInst, PtrToIntInst, FreezeInst>(V))
      Reached.insert(cast<Instruction>(V)->getOperand(0));
  }
  return Found;
}

/// A variable that a module only names may be an isolated module's.
static bool isOwnMemory(const LoadInst &Load, bool InKernel) {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(Load.getPointerOperand(), Objects);
  return Load.getPointerAddressSpace() ||
         all_of(Objects, [&](const Value *Object) {
           auto *Variable = dyn_cast<GlobalVariable>(Object);
           return isa<AllocaInst>(Object) ||
                  (Variable && (InKernel || !Variable->isDeclaration()));
         });
}

/// Whether \p Call follows \p Load with nothing between them that could let
/// the memory be freed, and given to a module that never wrote this pointer.
static bool follows(const CallBase &Call, const LoadInst &Load) {
  constexpr unsigned MostSteps = 100;
  const Instruction *I = &Call;
  for (unsigned Step = 0; Step < MostSteps; ++Step) {
    const BasicBlock *Before = I->getParent()->getSinglePredecessor();
    I = I->getPrevNode() ? I->getPrevNode()
        : Before         ? Before->getTerminator()
                         : nullptr;
    if (!I || I == &Load)
      return I;
    if (I->mayWriteToMemory() && (I->isAtomic() || !isa<StoreInst>(I)))
      return false;
  }
  return false;
}

/// The index in __lxfi_writable of an address. The code generator would turn
/// a plain multiplication and this shift into three instructions.
static Value *partOf(IRBuilderBase &B, Value *Base, int64_t Offset) {
  auto *Signature = FunctionType::get(
      B.getInt32Ty(), {B.getPtrTy(), B.getInt32Ty()}, /*isVarArg=*/false);
  CallInst *Scaled = B.CreateCall(
      InlineAsm::get(Signature,
                     "leal ${2:c}(,$1," + utostr(LXFI_PAGE_PARTS) + "), $0",
                     "=r,r,i", /*hasSideEffects=*/false),
      {Base, B.getInt32(Offset * LXFI_PAGE_PARTS)});
  Scaled->setDoesNotAccessMemory();
  Scaled->setDoesNotThrow();
  return B.CreateZExt(B.CreateLShr(Scaled, LXFI_PAGE_SHIFT), B.getInt64Ty());
}

static void checkLoad(LoadInst &Load, const Uses &By) {
  Module &M = *Load.getModule();
  // At the call, the check costs nothing when a hook is null.
  Instruction *At = By.Calls.size() == 1 && follows(*By.Calls[0], Load)
                        ? By.Calls[0]
                        : Load.getNextNode();
  IRBuilder<> B(At);
  B.SetCurrentDebugLocation(By.Calls[0]->getDebugLoc());
  // Each path adds the offset for itself, which makes this one's a single lea.
  int64_t Offset = 0;
  Value *Base = GetPointerBaseWithConstantOffset(Load.getPointerOperand(),
                                                 Offset, M.getDataLayout());
  Value *Count = B.CreateLoad(
      B.getInt8Ty(),
      B.CreateGEP(B.getInt8Ty(),
                  M.getOrInsertGlobal("__lxfi_writable", B.getInt8Ty()),
                  partOf(B, Base, Offset)));
  B.SetInsertPoint(SplitBlockAndInsertIfThen(
      B.CreateIsNotNull(Count), At, /*Unreachable=*/false,
      MDBuilder(M.getContext()).createUnlikelyBranchWeights()));
  B.SetCurrentDebugLocation(By.Calls[0]->getDebugLoc());

  // The callee keeps the registers, so the fast path saves none.
  FunctionCallee Check =
      M.getOrInsertFunction("__lxfi_kernel_call", B.getVoidTy(), B.getPtrTy(),
                            B.getPtrTy(), B.getPtrTy());
  auto *Declared = cast<llvm::Function>(Check.getCallee());
  Declared->setCallingConv(CallingConv::PreserveMost);
  B.CreateCall(Check, {B.CreatePtrAdd(Base, B.getInt64(Offset)),
                       B.CreateBitOrPointerCast(&Load, B.getPtrTy()),
                       B.CreateGlobalString(join(By.Fields, " "))})
      ->setCallingConv(CallingConv::PreserveMost);
  // As clang has it for the symbols that the source declares.
  if (M.getPICLevel() == PICLevel::NotPIC) {
    Declared->setDSOLocal(true);
    M.getNamedValue("__lxfi_writable")->setDSOLocal(true);
  }
}

void checkKernelCalls(Module &M, const Facts &Flows, const Rules &R,
                      bool InKernel) {
  Origins Pointers(Flows);
  MapVector<LoadInst *, Uses> Loads;
  for (llvm::Function &F : M)
    for (Instruction &I : instructions(F)) {
      auto *Call = dyn_cast<CallBase>(&I);
      std::optional<uint32_t> Site = Call ? bundledNumber(*Call) : std::nullopt;
      if (!Site)
        continue;
      Names Fields = Pointers.fieldsOf(*Site);
      if (!Fields.empty() && all_of(Fields, [&](StringRef Field) {
            return R.Unshared.contains(Field.split('.').first);
          }))
        continue;
      for (LoadInst *Load : loadsOf(Call->getCalledOperand()))
        if (!isOwnMemory(*Load, InKernel)) {
          Loads[Load].Calls.push_back(Call);
          Loads[Load].Fields.set_union(Fields);
        }
    }
  for (auto &[Load, By] : Loads)
    checkLoad(*Load, By);
}

} // namespace cfi::isolate
