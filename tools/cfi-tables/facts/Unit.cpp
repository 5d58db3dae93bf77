//===- Unit.cpp - Facts about a module's globals and constants ------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Unit.h"
#include "facts/Extract.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace cfi {

bool holdsPointer(Type *T) {
  if (T->isIntegerTy())
    return T->getIntegerBitWidth() >= 64;
  return T->isPointerTy() || any_of(T->subtypes(), holdsPointer);
}

StringRef symbolOf(const GlobalValue &Global) {
  return GlobalValue::dropLLVMManglingEscape(Global.getName());
}

Unit::Unit(Module &M, const Rules &R, bool Hosted, Facts &Out)
    : R(R), Hosted(Hosted), Sizes(M.getDataLayout()), Out(Out), CTypes(M),
      Layout(Out, R.TypedWords), Mem(Out, CTypes, Layout, Hosted) {
  for (const Rules::Split &Rule : R.Splits) {
    const CType *T = CTypes.record(StringRef(Rule.Field).split('.').first);
    if (!T)
      continue;
    auto Find = [&](StringRef Name) {
      return find_if(T->Members, [&](const CType::Member &Member) {
        return Member.Name == Name.split('.').second;
      });
    };
    auto Field = Find(Rule.Field), Key = Find(Rule.KeyField);
    if (Field == T->Members.end() || Key == T->Members.end())
      continue;
    Place At = Layout.anyObject(T);
    At.Offset = Field->Offset;
    Layout.visit(At, WordSize, [&](const Cell &C) {
      Splits.push_back({C.Id, int64_t(Key->Offset - Field->Offset),
                        CTypes.pointee(Key->Type)->Name});
      Mem.Keyed.insert(C.Id);
    });
  }
}

Function &Unit::function(const GlobalValue &Global) {
  auto [It, New] = Functions.try_emplace(&Global, Out.Functions.size());
  if (!New)
    return Out.Functions[It->second];
  Function F{Out.function(symbolOf(Global), Global.hasLocalLinkage()),
             Out.intern(symbolOf(Global))};
  F.Flags = (Global.isDeclarationForLinker() ? 0U : Function::Defined) |
            (Global.hasLocalLinkage() ? Function::Local : 0U) |
            (Global.hasExternalWeakLinkage() ? Function::Weak : 0U) |
            (R.Models.contains(symbolOf(Global)) ? Function::Modelled : 0U) |
            (isa<GlobalIFunc>(Global) ? Function::IFunc : 0U);
  if (const GlobalObject *Object = Global.getAliaseeObject())
    if (MDNode *Type = Object->getMetadata(LLVMContext::MD_kcfi_type))
      F.Type =
          mdconst::extract<ConstantInt>(Type->getOperand(0))->getZExtValue();
  return Out.Functions.emplace_back(F);
}

bool Unit::isWrapper(const llvm::Function &F) {
  constexpr unsigned MaxInstructions = 64;
  auto [It, New] = Wrappers.try_emplace(&F);
  if (New)
    It->second =
        !F.isDeclaration() && F.hasLocalLinkage() && !F.isVarArg() &&
        !F.getReturnType()->isStructTy() &&
        F.getInstructionCount() <= MaxInstructions &&
        none_of(F.args(),
                [](auto &A) { return A.hasPointeeInMemoryValueAttr(); }) &&
        none_of(instructions(F), [](const Instruction &I) {
          auto *Call = dyn_cast<CallBase>(&I);
          return Call && !Call->isInlineAsm() &&
                 !isa<GlobalValue>(Call->getCalledOperand());
        });
  return It->second;
}

Place Unit::place(const GlobalVariable &Variable) {
  if (auto It = Variables.find(&Variable); It != Variables.end())
    return It->second;
  SmallVector<DIGlobalVariableExpression *, 1> Described;
  Variable.getDebugInfo(Described);
  StringRef Name = symbolOf(Variable);
  Place At{Described.empty()
               ? CTypes.get(Variable.getValueType())
               : CTypes.get(Described[0]->getVariable()->getType()),
           Out.variable(Name, Variable.hasLocalLinkage())};

  if (Name.consume_front("__start_") || Name.consume_front("__stop_")) {
    if (!At.Root->isRecord() &&
        !(At.Root->Element && At.Root->Element->isRecord()))
      At.Root = CTypes.word(CType::Generic);
    At.Owner = Out.section(Name);
  } else if (Variable.isDeclaration()) {
    Layout.visit(At, Cells::ToEnd, [&](const Cell &C) {
      if (C.Id && C.Id != At.Owner &&
          (C.Type->Is == CType::Code || C.Type == CTypes.word(CType::Generic)))
        Out.copy(C.Id, Out.part(At.Owner, AssemblyData), PassCode);
    });
  }
  if (Hosted && !Variable.hasLocalLinkage()) {
    Mem.supply(At, Cells::ToEnd, Out.part(At.Owner, Exported));
    Out.Functions.push_back(
        {At.Owner, Out.intern(symbolOf(Variable)), 0,
         Function::Variable |
             (Variable.isDeclaration() ? 0U : Function::Defined)});
  }
  return Variables[&Variable] = At;
}

Word Unit::constant(const Constant *C) {
  if (auto *Global = dyn_cast<GlobalValue>(C)) {
    if (Global->getValueType()->isFunctionTy()) {
      Node Id = function(*Global).Id;
      Word W{CTypes.word(CType::Code), {}, {{Id, 0}}};
      // The optimiser may put what an alias or an ifunc stands for in its
      // place.
      if (!isa<llvm::Function>(Global))
        W.Sources.push_back({Out.part(Id, Interior), PassCode});
      return W;
    }
    if (auto *Alias = dyn_cast<GlobalAlias>(Global))
      return constant(Alias->getAliasee());
    return Word::at(place(*cast<GlobalVariable>(Global)));
  }
  if (auto *GEP = dyn_cast<GEPOperator>(C))
    return address(constant(cast<Constant>(GEP->getPointerOperand())), *GEP);
  Word W;
  if (isa<ConstantExpr, ConstantAggregate>(C))
    for (const Use &Operand : C->operands())
      W = Mem.merge(std::move(W), constant(cast<Constant>(Operand)));
  return W;
}

Word Unit::address(Word W, const GEPOperator &GEP) {
  const CType *Source = CTypes.get(GEP.getSourceElementType());
  while (Source->Is == CType::Array)
    Source = Source->Element;
  // Any index over named structs leads to another of the same.
  bool Named = Source->isRecord() && !Source->Anonymous;
  // "p + 1" is the next such struct or, more often, whatever follows this one.
  if (Named && GEP.getNumIndices() == 1 && GEP.hasAllConstantIndices() &&
      !GEP.hasAllZeroIndices()) {
    W = Mem.convert(Mem.view(W, Source));
    append_range(W.Sources, untypedMemory(Out));
    return W;
  }
  if (Named)
    W = Mem.view(W, Source);
  else if (Source->Is == CType::WordPointer) // A field of a va_list.
    return W;

  if (!GEP.hasAllZeroIndices())
    W = Mem.marked(std::move(W), Breach::Arithmetic);
  bool First = true;
  for (auto It = gep_type_begin(GEP), End = gep_type_end(GEP); It != End;
       ++It, First = false) {
    auto *Index = dyn_cast<ConstantInt>(It.getOperand());
    if (StructType *Struct = It.getStructTypeOrNull()) {
      uint64_t Offset = Sizes.getStructLayout(Struct)->getElementOffset(
          Index->getZExtValue());
      if (W.At)
        W.At->Offset += Offset;
      else
        W = Mem.advance(std::move(W), Offset);
      W.Type = nullptr;
    } else if (!First ? !W.At : !Named) {
      uint64_t Stride = It.getSequentialElementStride(Sizes);
      W = Index && (!Source->isRecord() || Index->isZero())
              ? Mem.advance(std::move(W), Index->getSExtValue() * Stride)
              : Mem.index(std::move(W), Stride);
    }
  }
  if (W.At && !GEP.getSourceElementType()->isIntegerTy(8)) {
    const CType *Result = CTypes.get(GEP.getResultElementType());
    while (Result->Is == CType::Array)
      Result = Result->Element;
    W.At->Scalar = !Result->isRecord();
    // Re-root at a named member, to tell it from what starts at the same byte.
    if (Result->isRecord() && !Result->Anonymous)
      W = Mem.view(W, Result);
  }
  return W;
}

Word Unit::applyModel(const Rules::Model &Model,
                      function_ref<Word(unsigned)> Operand, uint64_t Length) {
  if (Model.Kind == Rules::Model::Lookup)
    return Word::of(Out.named("<looked up>"));
  if (Model.Kind == Rules::Model::Copy)
    Mem.copy(Operand(0), Operand(1), Length);
  Word Result = Model.Arguments.empty() ? Word() : Operand(0);
  Result.Fresh |= Model.Kind == Rules::Model::Allocator ||
                  Model.Kind == Rules::Model::Reallocator;
  return Result;
}

const Unit::Split *Unit::splitAt(const Word &Pointer) {
  const Split *Found = nullptr;
  if (Pointer.At && !Pointer.At->Anywhere && !Splits.empty())
    Layout.visit(*Pointer.At, WordSize, [&](const Cell &C) {
      for (const Split &S : Splits)
        Found = S.Field == C.Id ? &S : Found;
    });
  return Found;
}

Node Unit::keyed(const Split &S, const GlobalValue *Key) {
  // What is written with no key stays in the field, and counts for every key.
  Node Id =
      Out.named(Out.nameOf(S.Field) + "[" + (Key ? symbolOf(*Key) : "*") + "]");
  Out.copy(Id, S.Field);
  return Id;
}

static void flatten(const Constant *C, uint64_t Offset, const DataLayout &Sizes,
                    MapVector<uint64_t, const Constant *> &Words) {
  if (isa<ConstantData>(C))
    return;
  if (!isa<ConstantAggregate>(C)) {
    Words[Offset] = C;
    return;
  }
  auto *Struct = dyn_cast<StructType>(C->getType());
  for (auto [Index, Element] : enumerate(C->operands()))
    flatten(cast<Constant>(Element),
            Offset +
                (Struct
                     ? uint64_t(Sizes.getStructLayout(Struct)->getElementOffset(
                           Index))
                     : Index * Sizes.getTypeAllocSize(Element->getType())),
            Sizes, Words);
}

void Unit::initialize(const Word &To, const Constant *C) {
  MapVector<uint64_t, const Constant *> Words;
  flatten(C, 0, Sizes, Words);
  for (auto [Offset, Value] : Words) {
    Word Pointer = To;
    if (Pointer.At)
      Pointer.At->Offset += Offset;
    else
      Pointer = Mem.advance(std::move(Pointer), Offset);
    const Split *S = splitAt(Pointer);
    auto *Key =
        S ? dyn_cast_or_null<GlobalValue>(Words.lookup(Offset + S->KeyDistance))
          : nullptr;
    if (Key) {
      Mem.assign(keyed(*S, Key), constant(Value));
      Out.copy(keyed(*S, nullptr), keyed(*S, Key));
    } else {
      Mem.store(Pointer, WordSize, constant(Value));
    }
  }
}

void Unit::define(const GlobalVariable &Variable) {
  StringRef Name = Variable.getName();
  const Constant *Contents = Variable.getInitializer();
  if (Name == "llvm.global_ctors" || Name == "llvm.global_dtors")
    return Mem.assign(Out.section(".ctors"), constant(Contents));
  // Initializers of local variables count where they are copied.
  if (Name.starts_with("llvm.") || Name.starts_with("__const.") ||
      isa<ConstantDataSequential>(Contents))
    return;

  SmallVector<DIGlobalVariableExpression *, 1> Described;
  Variable.getDebugInfo(Described);
  if (!Described.empty())
    Out.Here = {Out.intern(Described[0]->getVariable()->getFilename()),
                Described[0]->getVariable()->getLine()};
  Place At = place(Variable);
  initialize(Word::at(At), Contents);
  // A compound literal may show neither its struct's name nor its fields.
  if (Described.empty() && At.Root->isRecord() && At.Root->Anonymous)
    for (const CType *T : CTypes.recordsOfSize(At.Root->Size))
      Layout.copy(Layout.anyObject(T), At, T->Size);
  // Assembly reads a struct through its variable's address, at any offset.
  if (!Variable.hasLocalLinkage() && !At.Root->carries())
    Layout.visit(At, Cells::ToEnd, [&](const Cell &C) {
      if (C.Type->Is == CType::Code && !Mem.Keyed.contains(C.Id))
        Mem.assign(Out.part(At.Owner, Interior),
                   Word::at({At.Root, At.Owner, C.Offset, false, true}));
    });

  StringRef Section = Variable.getSection();
  bool Bounded = all_of(Section, [](char C) { return isAlnum(C) || C == '_'; });
  if (Variable.hasSection() && (Bounded || At.Root->Is == CType::Code))
    Layout.visit(At, WordSize, [&](const Cell &C) {
      if (C.Id == At.Owner)
        Out.copy(Out.section(Section), C.Id);
    });
}

} // namespace cfi
