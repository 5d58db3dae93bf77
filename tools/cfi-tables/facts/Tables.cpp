//===- Tables.cpp - Calls whose targets the unit's constants list ---------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// First walks back from the call to the constants that its pointer is computed
// from, then carries their addresses forward again. Anything else on the way,
// such as a parameter or writable memory, ends the attempt.

#include "facts/Tables.h"
#include "facts/Types.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

#include <numeric>

using namespace llvm;

namespace cfi {
namespace {

/// An index with more values than this is taken to have any.
constexpr uint64_t MaxValues = 256;
constexpr size_t MaxAddresses = 1 << 16;
constexpr unsigned MaxDepth = 4;

/// A global, an offset, and a stride of which any multiple may be added.
using Address = std::tuple<GlobalValue *, int64_t, int64_t>;

class Search {
public:
  Search(const DataLayout &Sizes, LazyValueInfo *Ranges)
      : Sizes(Sizes), Ranges(Ranges) {}
  std::optional<Listed> run(Value *Callee);

private:
  bool collect(Value *Callee);
  bool addConstant(Value *To, Constant *C);
  bool repeats(GetElementPtrInst &GEP);
  bool step(GetElementPtrInst &GEP, Address From);
  bool read(LoadInst &Load, Address From);
  ConstantRange rangeAt(Instruction &At, Value *V, Value *Tested = nullptr,
                        const ConstantRange *Given = nullptr,
                        unsigned Depth = 0);
  ConstantRange valuesOf(GetElementPtrInst &GEP, Value *Index, Type *Within);

  const DataLayout &Sizes;
  LazyValueInfo *Ranges;
  /// The instructions that compute from each value, on the way to the call.
  DenseMap<Value *, SmallVector<Instruction *, 2>> Next;
  SetVector<std::pair<Value *, Address>> Reached;
  Listed Found;
};

/// The local variable that a load reads, if only plain assignments change it.
AllocaInst *variableOf(LoadInst &Load) {
  auto *Variable = dyn_cast<AllocaInst>(Load.getPointerOperand());
  if (!Variable)
    return nullptr;
  for (User *Use : Variable->users()) {
    auto *Store = dyn_cast<StoreInst>(Use);
    if (Store ? Store->getValueOperand() == Variable ||
                    Store->getValueOperand()->getType() != Load.getType()
              : !isa<LoadInst>(Use) &&
                    !cast<Instruction>(Use)->isLifetimeStartOrEnd())
      return nullptr;
  }
  return Variable;
}

/// Whether an element's address is used only to read that element.
bool staysInElement(const GetElementPtrInst &GEP) {
  return all_of(GEP.users(), [](const User *Use) {
    auto *Member = dyn_cast<GetElementPtrInst>(Use);
    auto *First = Member ? dyn_cast<Constant>(Member->getOperand(1)) : nullptr;
    return isa<LoadInst>(Use) || (First && First->isNullValue());
  });
}

} // namespace

bool Search::collect(Value *Callee) {
  SetVector<Value *> Values;
  Values.insert(Callee);
  for (size_t N = 0; N < Values.size(); ++N) {
    Value *V = Values[N];
    auto From = [&](Value *Input) {
      Next[Input].push_back(cast<Instruction>(V));
      Values.insert(Input);
    };
    if (!V->getType()->isPointerTy() && !V->getType()->isIntegerTy(64))
      return false;
    if (auto *C = dyn_cast<Constant>(V)) {
      if (!addConstant(C, C))
        return false;
    } else if (auto *Load = dyn_cast<LoadInst>(V); Load && Load->isSimple()) {
      if (AllocaInst *Variable = variableOf(*Load)) {
        for (User *Use : Variable->users())
          if (auto *Store = dyn_cast<StoreInst>(Use))
            From(Store->getValueOperand());
      } else {
        From(Load->getPointerOperand());
      }
    } else if (isa<GetElementPtrInst, IntToPtrInst, PtrToIntInst>(V)) {
      Value *Base = cast<Instruction>(V)->getOperand(0);
      if (isa<ConstantPointerNull>(Base)) // Then the index is the pointer.
        return false;
      From(Base);
    } else if (auto *Select = dyn_cast<SelectInst>(V)) {
      From(Select->getTrueValue());
      From(Select->getFalseValue());
    } else if (auto *Phi = dyn_cast<PHINode>(V)) {
      for_each(Phi->incoming_values(), From);
    } else {
      return false;
    }
  }
  return true;
}

bool Search::addConstant(Value *To, Constant *C) {
  if (C->isNullValue() || isa<UndefValue>(C))
    return true;
  GlobalValue *Global;
  APInt Offset;
  if (!IsConstantOffsetFromGlobal(C, Global, Offset, Sizes))
    return false;
  Reached.insert({To, {Global, Offset.getSExtValue(), 0}});
  return true;
}

/// LLVM's own ranges miss a clamp that tests one sum and selects another.
ConstantRange Search::rangeAt(Instruction &At, Value *V, Value *Tested,
                              const ConstantRange *Given, unsigned Depth) {
  using namespace PatternMatch;
  if (V == Tested)
    return *Given;
  ConstantRange Known =
      Ranges->getConstantRange(V, &At, /*UndefAllowed=*/false);
  if (Depth++ == MaxDepth)
    return Known;
  Value *X, *Yes, *No;
  const APInt *Added, *Limit;
  ICmpInst::Predicate Test;
  if (match(V, m_ZExtOrSExt(m_Value(X))))
    return Known.intersectWith(
        rangeAt(At, X, Tested, Given, Depth)
            .castOp(cast<CastInst>(V)->getOpcode(), Known.getBitWidth()));
  if (match(V, m_Add(m_Value(X), m_APInt(Added))))
    return Known.intersectWith(
        rangeAt(At, X, Tested, Given, Depth).add(*Added));
  if (match(V, m_Select(m_ICmp(Test, m_Add(m_Value(X), m_APInt(Added)),
                               m_APInt(Limit)),
                        m_Value(Yes), m_Value(No)))) {
    ConstantRange If =
        ConstantRange::makeExactICmpRegion(Test, *Limit).subtract(*Added);
    ConstantRange Else = If.inverse();
    return Known.intersectWith(
        rangeAt(At, Yes, X, &If, Depth)
            .unionWith(rangeAt(At, No, X, &Else, Depth)));
  }
  return Known;
}

ConstantRange Search::valuesOf(GetElementPtrInst &GEP, Value *Index,
                               Type *Within) {
  if (auto *Known = dyn_cast<ConstantInt>(Index))
    return Known->getValue();
  if (Ranges)
    return rangeAt(GEP, Index);
  // An array of one element may be flexible.
  auto *Array = dyn_cast_or_null<ArrayType>(Within);
  if (!Array || Array->getNumElements() <= 1)
    return ConstantRange::getFull(64);
  return {APInt(64, 0),
          APInt(64, Array->getNumElements() + !staysInElement(GEP))};
}

/// Whether a step's result may come round to be stepped again.
bool Search::repeats(GetElementPtrInst &GEP) {
  SetVector<Instruction *> After;
  After.insert(&GEP);
  for (size_t N = 0; N < After.size(); ++N)
    for (Instruction *I : Next.lookup(After[N])) {
      if (I == &GEP)
        return true;
      if (auto *Load = dyn_cast<LoadInst>(I); !Load || variableOf(*Load))
        After.insert(I);
    }
  return false;
}

bool Search::step(GetElementPtrInst &GEP, Address From) {
  auto [Global, Start, Stride] = From;
  // Code may walk from one object of a section to the next.
  if (!isa<GlobalVariable>(Global) || Global->hasSection())
    return false;
  SmallVector<int64_t> Offsets{Start};
  Type *Within = nullptr;
  for (auto It = gep_type_begin(GEP), End = gep_type_end(GEP); It != End;
       Within = It.getIndexedType(), ++It) {
    ConstantRange Values = valuesOf(GEP, It.getOperand(), Within);
    if (StructType *Struct = It.getStructTypeOrNull()) {
      for (int64_t &Offset : Offsets)
        Offset += Sizes.getStructLayout(Struct)->getElementOffset(
            Values.getLower().getZExtValue());
      continue;
    }
    int64_t Size = It.getSequentialElementStride(Sizes);
    if (Values.isSignWrappedSet() ||
        Values.isSizeLargerThan(MaxValues / Offsets.size()) ||
        Values.getMinSignedBits() > 32) {
      // A finer stride would take in other fields, which their nodes do not.
      if (Size % (Stride ? Stride : WordSize))
        return false;
      Stride = std::gcd(Stride, Size);
      continue;
    }
    for (int64_t Offset : std::exchange(Offsets, {}))
      for (APInt N = Values.getLower(); N != Values.getUpper(); ++N)
        Offsets.push_back(Offset + N.getSExtValue() * Size);
    if (Offsets.empty())
      return false;
  }
  bool Repeats = repeats(GEP);
  for (int64_t Offset : Offsets) {
    int64_t Each = Repeats ? std::gcd(Stride, Offset - Start) : Stride;
    Reached.insert(
        {&GEP, {Global, Each ? (Offset % Each + Each) % Each : Offset, Each}});
  }
  return true;
}

bool Search::read(LoadInst &Load, Address From) {
  auto [Global, Offset, Stride] = From;
  auto *Table = dyn_cast<GlobalVariable>(Global);
  if (!Table || !Table->isConstant() || !Table->hasDefinitiveInitializer())
    return false;
  if (!Found.Table)
    Found.Table = Table;
  int64_t Size = Sizes.getTypeAllocSize(Table->getValueType());
  for (; Offset >= 0 && Offset < Size; Offset += Stride ? Stride : Size) {
    Constant *Entry = ConstantFoldLoadFromConst(
        Table->getInitializer(), Load.getType(), APInt(64, Offset), Sizes);
    if (!Entry || !addConstant(&Load, Entry))
      return false;
  }
  return true;
}

std::optional<Listed> Search::run(Value *Callee) {
  if (!collect(Callee))
    return std::nullopt;
  for (size_t N = 0; N < Reached.size(); ++N) {
    auto [V, At] = Reached[N];
    if (N > MaxAddresses)
      return std::nullopt;
    if (V == Callee) {
      auto *Target = dyn_cast<llvm::Function>(std::get<0>(At));
      if (!Target || std::get<1>(At))
        return std::nullopt;
      Found.Targets.insert(Target);
    }
    for (Instruction *I : Next.lookup(V)) {
      bool Known = true;
      if (auto *GEP = dyn_cast<GetElementPtrInst>(I))
        Known = step(*GEP, At);
      else if (auto *Load = dyn_cast<LoadInst>(I); Load && !variableOf(*Load))
        Known = read(*Load, At);
      else
        Reached.insert({I, At});
      if (!Known)
        return std::nullopt;
    }
  }
  if (Found.Targets.empty())
    return std::nullopt;
  return std::move(Found);
}

std::string Listed::name(StringRef Pointer) const {
  if (!Table || isName(Pointer))
    return Pointer.str();
  StringRef Name = Table->getName();
  Name.consume_front("__const.");
  return (Pointer + " in " + Name).str();
}

std::optional<Listed> listedTargets(CallBase &Call, LazyValueInfo *Ranges) {
  return Search(Call.getDataLayout(), Ranges).run(Call.getCalledOperand());
}

} // namespace cfi
