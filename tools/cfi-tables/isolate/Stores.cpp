//===- Stores.cpp - A check before every store ----------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// No principal has WRITE to the stack as a whole. A local variable whose
// address is used is lent for the life of its frame, so return addresses, saved
// registers and the current principal are out of reach. A variable that is only
// loaded and stored at fixed offsets needs neither a capability nor checks.

#include "isolate/Unit.h"
#include "security/lxfi/lxfi_format.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace cfi::isolate {
namespace {

struct Write {
  Instruction *By;
  Value *Address, *Size;
  Value *Word = nullptr; ///< What a plain store of a pointer's size stores.
};

} // namespace

static bool staysWithin(const Value &Pointer, uint64_t Room) {
  return all_of(Pointer.uses(), [&](const Use &U) {
    const User *By = U.getUser();
    if (auto *Offset = dyn_cast<GEPOperator>(By)) {
      static const DataLayout X86("e-i64:64-i128:128");
      APInt Bytes(64, 0);
      return Offset->accumulateConstantOffset(X86, Bytes) && Bytes.ule(Room) &&
             staysWithin(*Offset, Room - Bytes.getZExtValue());
    }
    if (auto *Store = dyn_cast<StoreInst>(By))
      return U.getOperandNo() == StoreInst::getPointerOperandIndex() &&
             Store->getDataLayout().getTypeStoreSize(
                 Store->getValueOperand()->getType()) <= Room;
    if (auto *Fill = dyn_cast<MemIntrinsic>(By)) {
      auto *Length = dyn_cast<ConstantInt>(Fill->getLength());
      return U.getOperandNo() != 0 || (Length && Length->getValue().ule(Room));
    }
    auto *I = dyn_cast<Instruction>(By);
    return I && (isa<LoadInst, ICmpInst>(I) || I->isLifetimeStartOrEnd());
  });
}

bool isPrivate(const Value &Variable, uint64_t Size) {
  auto *Global = dyn_cast<GlobalVariable>(&Variable);
  // Another unit may be given a global's address, and lose the right to it.
  if (Global && (!Global->hasLocalLinkage() || Global->isConstant() ||
                 Global->hasAttribute(ObjectMark)))
    return false;
  return staysWithin(Variable, Size);
}

[[noreturn]] static void refuse(const Instruction &I, const Twine &Problem) {
  fatal(placeOf(I) + ": " + Problem);
}

static void findWrites(CallBase &Call, std::vector<Write> &Found) {
  constexpr uint64_t VaListSize = 24;
  auto Add = [&](Value *Address, uint64_t Size) {
    Found.push_back(
        {&Call, Address,
         ConstantInt::get(Type::getInt64Ty(Call.getContext()), Size)});
  };
  if (auto *Asm = dyn_cast<InlineAsm>(Call.getCalledOperand())) {
    if (std::string Statement = hiddenWrite(Call); !Statement.empty())
      refuse(Call, "cannot tell what '" + Statement +
                       "' writes; if it is in a header's function, give that "
                       "an 'inline' contract");
    unsigned Next = 0;
    for (const InlineAsm::ConstraintInfo &C : Asm->ParseConstraints()) {
      if (C.Type == InlineAsm::isOutput && C.isIndirect)
        Add(Call.getArgOperand(Next), Call.getDataLayout().getTypeStoreSize(
                                          Call.getParamElementType(Next)));
      Next += C.hasArg();
    }
  } else if (auto *Fill = dyn_cast<MemIntrinsic>(&Call)) {
    Found.push_back({Fill, Fill->getRawDest(), Fill->getLength()});
  } else if (isa<VAStartInst, VACopyInst>(Call)) {
    Add(Call.getArgOperand(0), VaListSize);
  } else if (auto *Builtin = dyn_cast<IntrinsicInst>(&Call)) {
    if (!Builtin->onlyReadsMemory() && !Builtin->isAssumeLikeIntrinsic() &&
        !Builtin->onlyAccessesInaccessibleMemory() &&
        !is_contained({Intrinsic::vaend, Intrinsic::prefetch, Intrinsic::trap,
                       Intrinsic::debugtrap},
                      Builtin->getIntrinsicID()))
      refuse(Call, "cannot tell what " + Call.getCalledOperand()->getName() +
                       " writes");
  }
}

static std::vector<Write> findWrites(Function &F) {
  std::vector<Write> Found;
  for (Instruction &I : instructions(F)) {
    auto Add = [&](Value *Address, Value *Stored) {
      Found.push_back({&I, Address,
                       ConstantInt::get(Type::getInt64Ty(F.getContext()),
                                        F.getDataLayout().getTypeStoreSize(
                                            Stored->getType()))});
    };
    if (auto *Store = dyn_cast<StoreInst>(&I)) {
      Value *Stored = Store->getValueOperand();
      Add(Store->getPointerOperand(), Stored);
      if (Stored->getType()->isPointerTy() ||
          Stored->getType()->isIntegerTy(64))
        Found.back().Word = Stored;
    } else if (auto *Update = dyn_cast<AtomicRMWInst>(&I)) {
      Add(Update->getPointerOperand(), Update->getValOperand());
    } else if (auto *Swap = dyn_cast<AtomicCmpXchgInst>(&I)) {
      Add(Swap->getPointerOperand(), Swap->getNewValOperand());
    } else if (auto *Call = dyn_cast<CallBase>(&I)) {
      findWrites(*Call, Found);
    } else if (isa<VAArgInst>(I)) {
      refuse(I, "cannot check va_arg of this type");
    }
  }
  return Found;
}

/// The variables in \p F's frame, with their sizes.
static MapVector<Value *, uint64_t> localsOf(Function &F) {
  const DataLayout &Layout = F.getDataLayout();
  MapVector<Value *, uint64_t> Found;
  for (Argument &A : F.args())
    if (A.hasByValAttr())
      Found[&A] = Layout.getTypeAllocSize(A.getParamByValType());
  for (Instruction &I : instructions(F))
    if (auto *Local = dyn_cast<AllocaInst>(&I)) {
      if (!Local->isStaticAlloca())
        refuse(I,
               "an isolated module cannot take stack space of variable size");
      Found[Local] = *Local->getAllocationSize(Layout);
    }
  return Found;
}

static void lend(Function &F, Value *Local, uint64_t Size, Instruction *Start,
                 Hooks &H) {
  // Outside its lifetime, its bytes could be given to something else.
  for (User *By : make_early_inc_range(Local->users()))
    if (cast<Instruction>(By)->isLifetimeStartOrEnd())
      cast<Instruction>(By)->eraseFromParent();
  if (auto *I = dyn_cast<Instruction>(Local))
    I->moveBefore(&F.getEntryBlock().front());
  IRBuilder<> B(Start);
  H.call(B, "local_begin", {Local, B.getInt64(Size)});
  for (BasicBlock &Block : F)
    if (isa<ReturnInst>(Block.getTerminator())) {
      B.SetInsertPoint(Block.getTerminator());
      H.call(B, "local_end", {Local, B.getInt64(Size)});
    }
}

void checkStores(Function &F, Hooks &H, unsigned &Site) {
  std::vector<Write> Writes = findWrites(F);
  MapVector<Value *, uint64_t> Locals = localsOf(F);
  Locals.remove_if(
      [](const auto &Local) { return isPrivate(*Local.first, Local.second); });
  erase_if(Writes, [&](const Write &W) {
    Value *Base = W.Address;
    while (auto *Offset = dyn_cast<GEPOperator>(Base))
      Base = Offset->getPointerOperand();
    if (auto *Global = dyn_cast<GlobalVariable>(Base))
      return isPrivate(
          *Global, F.getDataLayout().getTypeAllocSize(Global->getValueType()));
    auto *Given = dyn_cast<Argument>(Base);
    return (isa<AllocaInst>(Base) || (Given && Given->hasByValAttr())) &&
           !Locals.contains(Base);
  });
  if (Writes.empty() && Locals.empty())
    return;

  // Only a call to a gate changes the principal, and its return undoes that.
  IRBuilder<> B(&*F.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  CallInst *Principal = H.call(B, "principal", {});
  for (auto [Local, Size] : Locals)
    lend(F, Local, Size, Principal, H);
  for (const Write &W : Writes) {
    if (W.Address->getType()->getPointerAddressSpace())
      refuse(*W.By, "cannot check a store through a segment register; if it is "
                    "in a header's function, give that an 'inline' contract");
    B.SetInsertPoint(W.By);
    auto *Known = dyn_cast<ConstantInt>(W.Size);
    uint64_t Size = Known ? Known->getLimitedValue() : 0;
    Value *Number = B.getInt64(Site++ % LXFI_SITES);
    Value *Base = W.Address, *Offset = B.getInt64(0);
    APInt Bytes(64, 0);
    if (auto *Field = dyn_cast<GEPOperator>(Base);
        Field && Field->accumulateConstantOffset(F.getDataLayout(), Bytes)) {
      Base = Field->getPointerOperand();
      Offset = B.getInt(Bytes);
    }
    if (W.Word)
      H.call(B, "word", {Principal, Number, Base, Offset, W.Word});
    else if (isPowerOf2_64(Size) && Size <= sizeof(uint64_t))
      H.call(B, ("store" + Twine(Size)).str(),
             {Principal, Number, Base, Offset, B.getInt64(0)});
    else
      H.call(B, "range", {Principal, Number, W.Address, W.Size});
  }

  // A block that a check splits off must not take a variable with it.
  for (Instruction &I : make_early_inc_range(F.getEntryBlock()))
    if (isa<AllocaInst>(I) && &I != &F.getEntryBlock().front())
      I.moveBefore(&F.getEntryBlock().front());
}

} // namespace cfi::isolate
