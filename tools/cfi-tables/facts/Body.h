//===- Body.h - The visitor that takes one function's facts ---------------===//
// SPDX-License-Identifier: BSD-2-Clause

#ifndef CFI_FACTS_BODY_H
#define CFI_FACTS_BODY_H

#include "facts/Unit.h"

#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstVisitor.h"

namespace cfi {

class Body : public llvm::InstVisitor<Body, Word> {
public:
  Body(Unit &U, llvm::Function &F, unsigned Depth = 0)
      : U(U), Out(U.Out), Mem(U.Mem), F(F), Self(U.function(F).Id),
        Depth(Depth), Dominators(F) {}
  void run();

  Word visitInstruction(llvm::Instruction &I);
  Word visitAllocaInst(llvm::AllocaInst &I);
  Word visitLoadInst(llvm::LoadInst &I);
  Word visitStoreInst(llvm::StoreInst &I);
  Word visitAtomicRMWInst(llvm::AtomicRMWInst &I) {
    return exchange(I.getPointerOperand(), I.getValOperand());
  }
  Word visitAtomicCmpXchgInst(llvm::AtomicCmpXchgInst &I) {
    return exchange(I.getPointerOperand(), I.getNewValOperand());
  }
  Word visitGetElementPtrInst(llvm::GetElementPtrInst &I) {
    return U.address(get(I.getPointerOperand()),
                     llvm::cast<llvm::GEPOperator>(I));
  }
  Word visitBinaryOperator(llvm::BinaryOperator &I);
  Word visitExtractValueInst(llvm::ExtractValueInst &I) {
    return element(I.getAggregateOperand(), I.getIndices()[0]);
  }
  Word visitReturnInst(llvm::ReturnInst &I);
  Word visitCallBase(llvm::CallBase &Call);

private:
  void visitBlocks();
  Word get(const llvm::Value *V);
  Word passed(const llvm::Value *V, const llvm::DIType *Function, unsigned N,
              bool Variadic = false);
  Word element(const llvm::Value *Aggregate, unsigned Index);
  uint64_t sizeOf(llvm::Type *T) { return U.Sizes.getTypeStoreSize(T); }
  bool assignedOnce(const llvm::AllocaInst &Variable);
  Word loadKeyed(const Unit::Split &S);
  Word exchange(const llvm::Value *Pointer, const llvm::Value *New);
  Word intrinsic(llvm::IntrinsicInst &Call);
  Word inlineAssembly(llvm::CallBase &Call);
  Word modelled(llvm::CallBase &Call, const Rules::Model &Model);
  Word direct(llvm::CallBase &Call, const llvm::GlobalValue &Callee);
  Word wrapped(llvm::CallBase &Call, llvm::Function &Callee);
  Word indirect(llvm::CallBase &Call);
  void results(llvm::CallBase &Call, const llvm::DIType *Function,
               llvm::function_ref<Node(uint32_t)> NodeFor);

  Unit &U;
  Facts &Out;
  Memory &Mem;
  llvm::Function &F;
  Node Self;
  /// How many calls of wrappers lead here; if any, what this one returns.
  unsigned Depth;
  Word Returns;
  llvm::DominatorTree Dominators;
  llvm::DenseMap<const llvm::Value *, Word> Words;
  /// The second register of a call's result.
  llvm::DenseMap<const llvm::Value *, Word> Seconds;
  /// Variables that need no node, with the one value that each is given.
  llvm::DenseMap<const llvm::Value *, Word> Constants;
  llvm::SmallVector<std::pair<llvm::CallBase *, uint32_t>> Sites;
};

} // namespace cfi

#endif
