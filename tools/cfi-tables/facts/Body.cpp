//===- Body.cpp - Facts about one function's instructions -----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Unoptimised code keeps every variable in memory, so one pass in reverse
// postorder meets each value before its uses.

#include "facts/Extract.h"
#include "facts/Tables.h"
#include "facts/Unit.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstVisitor.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace cfi {

std::optional<uint32_t> bundledNumber(const CallBase &Call) {
  if (auto Bundle = Call.getOperandBundle(LLVMContext::OB_kcfi))
    return cast<ConstantInt>(Bundle->Inputs[0])->getZExtValue();
  return std::nullopt;
}

namespace {

constexpr unsigned MaxDepth = 3;

class Body : public InstVisitor<Body, Word> {
public:
  Body(Unit &U, llvm::Function &F, unsigned Depth = 0)
      : U(U), Out(U.Out), Mem(U.Mem), F(F), Self(U.function(F).Id),
        Depth(Depth), Dominators(F) {}
  void run();

  Word visitInstruction(Instruction &I);
  Word visitAllocaInst(AllocaInst &I);
  Word visitLoadInst(LoadInst &I);
  Word visitStoreInst(StoreInst &I);
  Word visitAtomicRMWInst(AtomicRMWInst &I) {
    return exchange(I.getPointerOperand(), I.getValOperand());
  }
  Word visitAtomicCmpXchgInst(AtomicCmpXchgInst &I) {
    return exchange(I.getPointerOperand(), I.getNewValOperand());
  }
  Word visitGetElementPtrInst(GetElementPtrInst &I) {
    return U.address(get(I.getPointerOperand()), cast<GEPOperator>(I));
  }
  Word visitBinaryOperator(BinaryOperator &I);
  Word visitExtractValueInst(ExtractValueInst &I) {
    return element(I.getAggregateOperand(), I.getIndices()[0]);
  }
  Word visitReturnInst(ReturnInst &I);
  Word visitCallBase(CallBase &Call);

private:
  void visitBlocks();
  Word get(const Value *V);
  Word passed(const Value *V, const DIType *Function, unsigned N,
              bool Variadic = false);
  Word element(const Value *Aggregate, unsigned Index);
  uint64_t sizeOf(Type *T) { return U.Sizes.getTypeStoreSize(T); }
  bool assignedOnce(const AllocaInst &Variable);
  Word loadKeyed(const Unit::Split &S);
  Word exchange(const Value *Pointer, const Value *New);
  Word intrinsic(IntrinsicInst &Call);
  Word inlineAssembly(CallBase &Call);
  Word modelled(CallBase &Call, const Rules::Model &Model);
  Word direct(CallBase &Call, const GlobalValue &Callee);
  Word wrapped(CallBase &Call, llvm::Function &Callee);
  Word indirect(CallBase &Call);
  void results(CallBase &Call, const DIType *Function,
               function_ref<Node(uint32_t)> NodeFor);

  Unit &U;
  Facts &Out;
  Memory &Mem;
  llvm::Function &F;
  Node Self;
  /// How many calls of wrappers lead here; if any, what this one returns.
  unsigned Depth;
  Word Returns;
  DominatorTree Dominators;
  DenseMap<const Value *, Word> Words;
  /// The second register of a call's result.
  DenseMap<const Value *, Word> Seconds;
  /// Variables that need no node, with the one value that each is given.
  DenseMap<const Value *, Word> Constants;
  SmallVector<std::pair<CallBase *, uint32_t>> Sites;
};

const DIType *declaredType(const GlobalValue &Global) {
  auto *F = dyn_cast<llvm::Function>(&Global);
  return F && F->getSubprogram() ? F->getSubprogram()->getType() : nullptr;
}

uint64_t lengthOf(const Value *Length) {
  auto *Bytes = dyn_cast<ConstantInt>(Length);
  return Bytes ? Bytes->getLimitedValue(Cells::ToEnd) : Cells::ToEnd;
}

uint32_t argumentKey(const CallBase &Call, unsigned Index) {
  return Index < Call.getFunctionType()->getNumParams() ? Argument + Index
                                                        : uint32_t(Varargs);
}

} // namespace

Word Body::get(const Value *V) {
  if (auto *C = dyn_cast<Constant>(V))
    return U.constant(C);
  return Words.lookup(V);
}

/// A value as it goes to entry \p N of a function's type, or to its ellipsis.
Word Body::passed(const Value *V, const DIType *Function, unsigned N,
                  bool Variadic) {
  Word W = get(V);
  const CType *T = U.CTypes.signature(Function, N);
  if (Variadic || (T && T->Is != CType::Code))
    W.IfCode.clear();
  return Mem.markCast(std::move(W), T);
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

Word Body::visitReturnInst(ReturnInst &I) {
  const Value *Returned = I.getReturnValue();
  if (!Returned || !holdsPointer(Returned->getType()))
    return {};
  if (Depth)
    Returns =
        Mem.merge(std::move(Returns), passed(Returned, declaredType(F), 0));
  else if (!Returned->getType()->isStructTy())
    Mem.assign(Out.part(Self, Result), passed(Returned, declaredType(F), 0));
  else
    for (unsigned Index : {0, 1})
      if (Index < Returned->getType()->getStructNumElements())
        Mem.assign(Out.part(Self, Result + Index), element(Returned, Index));
  return {};
}

Word Body::intrinsic(IntrinsicInst &Call) {
  if (auto *Transfer = dyn_cast<AnyMemTransferInst>(&Call)) {
    auto *From = dyn_cast<GlobalVariable>(Transfer->getRawSource());
    if (From && From->getName().starts_with("__const."))
      U.initialize(get(Transfer->getRawDest()), From->getInitializer());
    else
      Mem.copy(get(Transfer->getRawDest()), get(Transfer->getRawSource()),
               lengthOf(Transfer->getLength()));
  } else if (isa<VAStartInst>(Call)) {
    Mem.store(get(Call.getArgOperand(0)), WordSize,
              {nullptr, {}, {{Out.part(Self, Varargs), 0}}});
  } else if (isa<VACopyInst>(Call)) {
    Mem.store(get(Call.getArgOperand(0)), WordSize,
              Mem.load(get(Call.getArgOperand(1)), WordSize));
  } else if (holdsPointer(Call.getType()) && Call.arg_size() &&
             Call.getIntrinsicID() != Intrinsic::objectsize) {
    return get(Call.getArgOperand(0));
  }
  return {};
}

/// Whatever goes in, by register or memory, may come out by either.
Word Body::inlineAssembly(CallBase &Call) {
  bool Dereferences =
      StringRef(cast<InlineAsm>(Call.getCalledOperand())->getAsmString())
          .contains("($");
  SaveAndRestore Inside(Out.Why, Breach::Assembly);
  Word In;
  SmallVector<Word, 2> Pointers;
  for (auto [Index, Operand] : enumerate(Call.args())) {
    Type *InMemory = Call.getParamElementType(Index);
    if (InMemory ? holdsPointer(InMemory)
                 : Dereferences && Operand->getType()->isPointerTy())
      Pointers.push_back(get(Operand));
    if (!InMemory && holdsPointer(Operand->getType()))
      In = Mem.merge(std::move(In), get(Operand));
  }
  Word All = In;
  for (const Word &Pointer : Pointers)
    All = Mem.merge(std::move(All), Mem.load(Pointer, WordSize));
  // An operand that is both read and written is listed twice.
  for (const Word &Pointer : Pointers)
    Mem.store(Pointer, WordSize, Pointers.size() > 2 ? All : In);
  return Mem.marked(std::move(All), Breach::Assembly);
}

Word Body::modelled(CallBase &Call, const Rules::Model &Model) {
  auto Operand = [&](unsigned N) {
    return Call.getArgOperand(Model.Arguments[N]);
  };
  Word Found = U.applyModel(
      Model, [&](unsigned N) { return get(Operand(N)); },
      Model.Kind == Rules::Model::Copy ? lengthOf(Operand(2)) : 0);
  StringRef Name;
  if (Model.Kind == Rules::Model::Lookup &&
      getConstantStringInfo(Operand(0), Name)) {
    Node Id = Out.function(Name, /*Local=*/false);
    Out.Functions.push_back({Id, Out.intern(Name), 0, Function::Tentative});
    Found.Sources.push_back({Id, 0});
  }
  return Found;
}

void Body::results(CallBase &Call, const DIType *Function,
                   function_ref<Node(uint32_t)> NodeFor) {
  if (!holdsPointer(Call.getType()))
    return;
  Word &W = Words[&Call] = Word::of(NodeFor(Result));
  W.Returned = Call.getType()->isPointerTy();
  const CType *Declared = U.CTypes.signature(Function, 0);
  W.Data = Declared && Declared->Is != CType::Code;
  if (Call.getType()->isStructTy())
    Seconds[&Call] = Word::of(NodeFor(Result + 1));
}

Word Body::direct(CallBase &Call, const GlobalValue &Callee) {
  StringRef Name = symbolOf(Callee);
  if (auto It = U.R.Models.find(Name);
      It != U.R.Models.end() && !Callee.hasLocalLinkage() &&
      all_of(It->second.Arguments,
             [&](unsigned N) { return N < Call.arg_size(); }))
    return modelled(Call, It->second);

  if (llvm::Function *Small = Call.getCalledFunction();
      Small && Depth < MaxDepth && U.isWrapper(*Small))
    return wrapped(Call, *Small);

  Function &Record = U.function(Callee);
  if (Call.getType()->isPointerTy())
    Record.Flags |= Function::GivesPointer;
  Node Id = Record.Id;
  auto Registry = U.R.Registries.find(Name);
  for (auto [Index, Operand] : enumerate(Call.args())) {
    if (!holdsPointer(Operand->getType()) || Call.isByValArgument(Index))
      continue;
    Node Dst = Out.part(Id, argumentKey(Call, Index));
    StringRef List;
    if (Registry != U.R.Registries.end() &&
        Index == Registry->second.Callback &&
        Registry->second.Name < Call.arg_size()) {
      const Rules::Registry &Rule = Registry->second;
      if (!getConstantStringInfo(Call.getArgOperand(Rule.Name), List))
        List = "*";
      Dst = Out.named("<" + Rule.Prefix + List + Rule.Suffix + ">");
    }
    Mem.assign(Dst, passed(Operand, declaredType(Callee), Index + 1,
                           argumentKey(Call, Index) == Varargs));
  }
  results(Call, declaredType(Callee),
          [&](uint32_t Key) { return Out.part(Id, Key); });
  return Words.lookup(&Call);
}

/// Otherwise every user of, say, one atomic operation would share its nodes.
Word Body::wrapped(CallBase &Call, llvm::Function &Callee) {
  Body Copy(U, Callee, Depth + 1);
  for (auto [Parameter, Operand] : zip(Callee.args(), Call.args()))
    Copy.Words[&Parameter] = get(Operand);
  Location At = Out.Here;
  Copy.visitBlocks();
  Out.Here = At;
  return std::move(Copy.Returns);
}

Word Body::indirect(CallBase &Call) {
  const CType *Declared = get(Call.getCalledOperand()).Type;
  Word Pointer =
      Mem.convert(get(Call.getCalledOperand()), U.CTypes.word(CType::Code));
  // A rule may add to these calls alone, so they get a node of their own.
  std::string Stated = ("calls(" + symbolOf(F) + ")").str();
  bool Ruled = Call.arg_empty() &&
               any_of(U.R.Flows, [&](auto &Rule) { return Rule.To == Stated; });
  Node Callee = Ruled ? Out.named(Stated)
                      : Mem.nodeOf(Pointer, symbolOf(F) + ":<callee>");
  if (std::optional<Listed> Only = listedTargets(Call); Only && Only->Table) {
    Callee = Out.temporary(Only->name(Out.nameOf(Callee)));
    for (const llvm::Function *Target : Only->Targets)
      Mem.assign(Callee, U.constant(Target));
  }
  for (const auto &[Name, Rule] : U.R.Registries)
    if (std::string Field = Out.nameOf(Callee).str();
        StringRef(Field).starts_with(Rule.Prefix) &&
        StringRef(Field).ends_with(Rule.Suffix)) {
      Out.copy(Callee, Out.named("<" + Field + ">"), PassCode);
      Out.copy(Callee, Out.named("<" + Rule.Prefix + "*" + Rule.Suffix + ">"),
               PassCode);
    }

  Sites.push_back({&Call, Out.Sites.size()});
  Out.site(Callee, bundledNumber(Call).value_or(0), symbolOf(F));
  for (auto [Index, Operand] : enumerate(Call.args())) {
    if (!holdsPointer(Operand->getType()) || Call.isByValArgument(Index))
      continue;
    bool Variadic = argumentKey(Call, Index) == Varargs;
    Word W = passed(Operand, Declared ? Declared->Pointee : nullptr, Index + 1,
                    Variadic);
    // The target may name what the pointer's type leaves to an ellipsis.
    Mem.storePart(Callee, Argument + Index, W);
    if (Variadic)
      Mem.storePart(Callee, Varargs, W);
  }
  results(Call, Declared ? Declared->Pointee : nullptr,
          [&](uint32_t Key) { return Mem.loadPart(Callee, Key); });
  return Words.lookup(&Call);
}

Word Body::visitCallBase(CallBase &Call) {
  if (auto *Intrinsic = dyn_cast<IntrinsicInst>(&Call))
    return intrinsic(*Intrinsic);
  if (Call.isInlineAsm())
    return inlineAssembly(Call);
  auto *Callee = dyn_cast<GlobalValue>(Call.getCalledOperand());
  return Callee ? direct(Call, *Callee) : indirect(Call);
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
