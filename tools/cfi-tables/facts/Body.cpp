//===- Body.cpp - Facts about one function's instructions -----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Unoptimised code keeps every variable in memory, so one pass in reverse
// postorder meets each value before its uses.

#include "facts/Body.h"
#include "facts/Extract.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace cfi {

Word Body::get(const Value *V) {
  if (auto *C = dyn_cast<Constant>(V))
    return U.constant(C);
  return Words.lookup(V);
}

/// One register of a small struct that is returned by value.
Word Body::element(const Value *Aggregate, unsigned Index) {
  auto *Struct = dyn_cast<StructType>(Aggregate->getType());
  if (auto *Load = dyn_cast<LoadInst>(Aggregate); Load && Struct)
    return Mem.load(
        Mem.advance(get(Load->getPointerOperand()),
                    U.Sizes.getStructLayout(Struct)->getElementOffset(Index)),
        WordSize);
  if (auto It = Seconds.find(Aggregate); Index && It != Seconds.end())
    return It->second;
  return get(Aggregate);
}

Word Body::visitInstruction(Instruction &I) {
  Word W;
  if (holdsPointer(I.getType()))
    for (const Value *Operand : I.operand_values())
      if (holdsPointer(Operand->getType()))
        W = Mem.merge(std::move(W), get(Operand));
  return W;
}

bool Body::assignedOnce(const AllocaInst &Variable) {
  const StoreInst *Only = nullptr;
  for (const User *Use : Variable.users())
    if (auto *Store = dyn_cast<StoreInst>(Use)) {
      if (Only || Store->getValueOperand() == &Variable)
        return false;
      Only = Store;
    }
  return Only && all_of(Variable.users(), [&](const User *Use) {
           auto *I = cast<Instruction>(Use);
           return I == Only || I->isLifetimeStartOrEnd() ||
                  (isa<LoadInst>(I) && Dominators.dominates(Only, I));
         });
}

Word Body::visitAllocaInst(AllocaInst &I) {
  const DILocalVariable *Variable = nullptr;
  for (const DbgVariableRecord *Record : findDVRDeclares(&I))
    Variable = Record->getVariable();
  for (const DbgVariableRecord *Record : at::getDVRAssignmentMarkers(&I))
    Variable = Record->getVariable();
  const CType *T = Variable ? U.CTypes.get(Variable->getType())
                            : U.CTypes.get(I.getAllocatedType());
  if (!Variable && I.isArrayAllocation())
    return {nullptr, {}, {}, {}, /*Fresh=*/true};
  if (I.getAllocatedType()->isIntOrPtrTy() && !I.isArrayAllocation() &&
      assignedOnce(I))
    Constants[&I] = {Variable ? T : nullptr, {}, {}};
  return Word::at(
      {T, Out.temporary(symbolOf(F) + ":" +
                        (Variable ? Variable->getName() : "<tmp>"))});
}

/// A function that names variables of the key's type reads only their entries.
Word Body::loadKeyed(const Unit::Split &S) {
  SmallSetVector<const GlobalValue *, 2> Keys;
  for (const Instruction &I : instructions(F))
    for (const Value *Operand : I.operand_values())
      if (auto *Key = dyn_cast<GlobalVariable>(Operand);
          Key && U.CTypes.get(Key->getValueType())->Name == S.KeyStruct)
        Keys.insert(Key);
  if (Keys.empty())
    Keys.insert(nullptr);
  Word W{U.CTypes.word(CType::Code), {}, {}};
  for (const GlobalValue *Key : Keys)
    W.Sources.push_back({U.keyed(S, Key), PassCode});
  return W;
}

Word Body::visitLoadInst(LoadInst &I) {
  if (!holdsPointer(I.getType()))
    return {};
  if (auto It = Constants.find(I.getPointerOperand()); It != Constants.end())
    return It->second;
  Word Pointer = get(I.getPointerOperand());
  if (const Unit::Split *S = U.splitAt(Pointer))
    return loadKeyed(*S);
  if (I.getType()->isPointerTy())
    return Mem.loadPointer(Pointer);
  return Mem.load(Pointer, sizeOf(I.getType()));
}

Word Body::visitStoreInst(StoreInst &I) {
  Value *Stored = I.getValueOperand();
  if (!holdsPointer(Stored->getType()))
    return {};
  Word Pointer = get(I.getPointerOperand());
  if (auto *Parameter = dyn_cast<llvm::Argument>(Stored);
      Parameter && U.Hosted && !Depth && Pointer.At)
    Out.copy(Out.part(Self, Argument + Parameter->getArgNo()),
             Out.part(Self,
                      Pointer.At->Root->Is == CType::Code ? Exported : Passed));

  if (auto It = Constants.find(I.getPointerOperand()); It != Constants.end()) {
    const CType *Declared = It->second.Type;
    It->second = Declared ? Mem.convert(get(Stored), Declared) : get(Stored);
  } else if (auto *Struct = dyn_cast<StructType>(Stored->getType())) {
    const StructLayout *Offsets = U.Sizes.getStructLayout(Struct);
    for (auto [Index, Offset] : enumerate(Offsets->getMemberOffsets()))
      Mem.store(Mem.advance(Pointer, Offset), WordSize, element(Stored, Index));
  } else {
    Mem.store(Pointer, sizeOf(Stored->getType()), get(Stored));
  }
  return {};
}

Word Body::exchange(const Value *Pointer, const Value *New) {
  if (!holdsPointer(New->getType()))
    return {};
  Mem.store(get(Pointer), sizeOf(New->getType()), get(New));
  return Mem.load(get(Pointer), sizeOf(New->getType()));
}

/// Pointers survive offsets, tags and masks, and no other arithmetic.
Word Body::visitBinaryOperator(BinaryOperator &I) {
  if (!holdsPointer(I.getType()))
    return {};
  auto Operand = [&](unsigned Index) {
    const Value *V = I.getOperand(Index), *Other = I.getOperand(!Index);
    Word W = Mem.marked(get(V), Breach::Arithmetic);
    bool Offset =
        I.getOpcode() == Instruction::Add || I.getOpcode() == Instruction::Sub;
    if (!Offset || (U.R.TypedWords && !isa<PtrToIntOperator>(V)))
      return W;
    if (auto *Bytes = dyn_cast<ConstantInt>(Other))
      return Mem.advance(std::move(W), I.getOpcode() == Instruction::Add
                                           ? Bytes->getSExtValue()
                                           : -Bytes->getSExtValue());
    return Mem.index(std::move(W), 1);
  };
  // It may still be a function, but no longer shows that it is one.
  auto OnlyCode = [&] {
    Word W = Mem.convert(Mem.marked(get(I.getOperand(0)), Breach::Arithmetic),
                         U.CTypes.word(CType::Code));
    W.Type = nullptr;
    return W;
  };
  switch (I.getOpcode()) {
  case Instruction::Sub:
    // A distance between two pointers leads back only to a function.
    if (isa<PtrToIntOperator>(I.getOperand(1)))
      return OnlyCode();
    return Operand(0);
  case Instruction::Add: {
    // A place keeps its type when a base is added, as to a per-CPU variable.
    Word A = Operand(0), B = Operand(1);
    if (B.At)
      std::swap(A, B);
    if (!A.At || B.At || A.At->Anywhere)
      return Mem.merge(std::move(A), std::move(B));
    append_range(A.Sources, Mem.convert(std::move(B)).Sources);
    return A;
  }
  case Instruction::And:
  case Instruction::Or:
  case Instruction::Xor:
    return Mem.merge(Operand(0), Operand(1));
  case Instruction::Shl:
  case Instruction::LShr:
  case Instruction::AShr:
    return OnlyCode();
  default:
    return {};
  }
}

void Body::visitBlocks() {
  DenseSet<const BasicBlock *> Reached;
  auto Visit = [&](BasicBlock &Block) {
    if (!Reached.insert(&Block).second)
      return;
    for (Instruction &I : Block) {
      if (const DILocation *At = I.getDebugLoc(); At && At->getLine())
        Out.Here = {Out.intern(At->getFilename()), At->getLine()};
      if (Word W = visit(I); !W.empty() || W.Type)
        Words[&I] = std::move(W);
    }
  };
  for (BasicBlock *Block : ReversePostOrderTraversal(&F))
    Visit(*Block);
  for (BasicBlock &Block : F) // Dead code's calls need guards all the same.
    Visit(Block);
}

void Body::run() {
  if (const DISubprogram *Described = F.getSubprogram())
    Out.Here = {Out.intern(Described->getFilename()), Described->getLine()};
  if (F.hasLocalLinkage() && !F.hasAddressTaken())
    for (uint32_t Key = Result; Key < Argument + F.arg_size(); ++Key)
      Out.hide(cfi_flow_part(Self, Key));
  for (llvm::Argument &Parameter : F.args()) {
    if (Type *InMemory = Parameter.getPointeeInMemoryValueType())
      Words[&Parameter] = Word::at(U.Layout.anyObject(U.CTypes.get(InMemory)));
    else if (holdsPointer(Parameter.getType()))
      Words[&Parameter] =
          Word::of(Out.part(Self, Argument + Parameter.getArgNo()));
  }

  visitBlocks();

  // The optimiser keeps a "kcfi" bundle with each copy of an indirect call,
  // merges no calls that differ in it, and drops it from a call made direct.
  for (auto [Call, Number] : Sites) {
    OperandBundleDef Bundle(
        "kcfi", ConstantInt::get(Type::getInt32Ty(F.getContext()), Number));
    CallBase *New = CallBase::Create(Call, {Bundle}, Call->getIterator());
    New->copyMetadata(*Call);
    Call->replaceAllUsesWith(New);
    Call->eraseFromParent();
  }
}

void extractBody(Unit &U, llvm::Function &F) { Body(U, F).run(); }

} // namespace cfi
