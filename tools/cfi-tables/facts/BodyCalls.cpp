//===- BodyCalls.cpp - Facts about a function's calls and returns ---------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Body.h"
#include "facts/Extract.h"
#include "facts/Tables.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace cfi {

/// How deep calls of wrappers are followed.
static constexpr unsigned MaxDepth = 3;

std::optional<uint32_t> bundledNumber(const CallBase &Call) {
  if (auto Bundle = Call.getOperandBundle(LLVMContext::OB_kcfi))
    return cast<ConstantInt>(Bundle->Inputs[0])->getZExtValue();
  return std::nullopt;
}

static uint64_t lengthOf(const Value *Length) {
  auto *Bytes = dyn_cast<ConstantInt>(Length);
  return Bytes ? Bytes->getLimitedValue(Cells::ToEnd) : Cells::ToEnd;
}

static uint32_t argumentKey(const CallBase &Call, unsigned Index) {
  return Index < Call.getFunctionType()->getNumParams() ? Argument + Index
                                                        : uint32_t(Varargs);
}

static const DIType *declaredType(const GlobalValue &Global) {
  auto *F = dyn_cast<llvm::Function>(&Global);
  return F && F->getSubprogram() ? F->getSubprogram()->getType() : nullptr;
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
    // A module has the kernel linker find it too, in case it is there.
    Out.Functions.push_back(
        {Id, Out.intern(Name), 0,
         Function::Tentative | (U.Hosted ? 0U : Function::Weak)});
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

} // namespace cfi
