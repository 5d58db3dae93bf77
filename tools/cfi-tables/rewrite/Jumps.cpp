//===- Jumps.cpp - Bounded jumps for switches and computed gotos ----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The code generator may drop a jump table's bounds check, or keep its address
// on the stack. So it builds none: the check and the jump are one asm goto.
// Comparisons are quicker than a retpoline, so such a build has only those.

#include "rewrite/Rewrite.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace cfi {

/// Below these, a few comparisons are as quick as a table.
static constexpr unsigned MinDestinations = 5;
static constexpr uint64_t MaxEntriesPerCase = 10;

/// Replaces \p Old by a jump to Table[Index], or to \p Default past the end and
/// for null entries.
static void jumpThrough(Instruction &Old, Value *Index,
                        ArrayRef<BasicBlock *> Table, BasicBlock *Default) {
  BasicBlock *From = Old.getParent();
  LLVMContext &Context = Old.getContext();
  bool PIC = Old.getModule()->getPICLevel() != PICLevel::NotPIC;

  SetVector<BasicBlock *> Destinations;
  Destinations.insert(Default);
  std::string Entries, Constraints = "r";
  for (BasicBlock *To : Table) {
    if (To && Destinations.insert(To))
      Constraints += ",!i";
    size_t Operand = To ? find(Destinations, To) - Destinations.begin() : 0;
    Entries += PIC ? "\n.long " : "\n.quad ";
    Entries += Operand ? "${" + std::to_string(Operand) + ":l}"
                       : ".Lcfi_default${:uid}";
    Entries += PIC ? " - .Lcfi_table${:uid}" : "";
  }
  std::string Text =
      "cmpq $$" + std::to_string(Table.size()) +
      ", $0\njae .Lcfi_default${:uid}\n" +
      (PIC ? "leaq .Lcfi_table${:uid}(%rip), %r11\n"
             "movslq (%r11,$0,4), %r10\n"
             "addq %r11, %r10\n"
             "jmpq *%r10\n"
           : "jmpq *.Lcfi_table${:uid}(,$0,8)\n") +
      ".pushsection .rodata.cfi_jumps,\"a\",@progbits,unique,${:uid}\n"
      ".p2align 3\n.Lcfi_table${:uid}:" +
      Entries + "\n.popsection\n.Lcfi_default${:uid}:";
  Constraints += PIC ? ",~{r10},~{r11},~{flags}" : ",~{flags}";

  // Give each edge a block, or all their copies would come before the jump.
  SmallVector<BasicBlock *> Edges;
  for (BasicBlock *To : Destinations) {
    Edges.push_back(BasicBlock::Create(Context, "", From->getParent(), To));
    BranchInst::Create(To, Edges.back());
    for (PHINode &Phi : To->phis()) {
      Phi.addIncoming(Phi.getIncomingValueForBlock(From), Edges.back());
      Phi.removeIncomingValueIf(
          [&](unsigned I) { return Phi.getIncomingBlock(I) == From; });
    }
  }
  for (BasicBlock *Dropped : successors(&Old))
    if (!Destinations.contains(Dropped))
      Dropped->removePredecessor(From);

  auto *Type =
      FunctionType::get(Type::getVoidTy(Context), Index->getType(), false);
  IRBuilder<>(&Old).CreateCallBr(
      Type, InlineAsm::get(Type, Text, Constraints, /*hasSideEffects=*/true),
      Edges[0], ArrayRef(Edges).drop_front(), Index);
  Old.eraseFromParent();
}

/// The same as a switch, for which the code generator will make no table.
static void compareThrough(IndirectBrInst &Old, Value *Index,
                           ArrayRef<BasicBlock *> Table, BasicBlock *Default) {
  IRBuilder<> Builder(&Old);
  SwitchInst *Switch = Builder.CreateSwitch(Index, Default);
  // A block may be listed twice, and now has one edge.
  SmallPtrSet<BasicBlock *, 16> Seen;
  for (BasicBlock *To : Old.successors())
    if (!Seen.insert(To).second)
      To->removePredecessor(Old.getParent(), /*KeepOneInputPHIs=*/true);
  for (auto [Number, To] : enumerate(Table))
    if (To)
      Switch->addCase(Builder.getInt64(Number), To);
  Old.eraseFromParent();
}

static void guardSwitch(SwitchInst &Switch) {
  SmallPtrSet<BasicBlock *, 16> Destinations(succ_begin(&Switch),
                                             succ_end(&Switch));
  if (Destinations.size() < MinDestinations ||
      Switch.getCondition()->getType()->getIntegerBitWidth() > 64)
    return;

  // The table takes the longest dense run of cases; a switch keeps the rest.
  SmallVector<std::pair<uint64_t, BasicBlock *>> Cases;
  for (auto &Case : Switch.cases())
    Cases.push_back(
        {Case.getCaseValue()->getZExtValue(), Case.getCaseSuccessor()});
  sort(Cases, less_first());
  ArrayRef<std::pair<uint64_t, BasicBlock *>> Run;
  for (size_t Begin = 0, End; Begin < Cases.size(); Begin = End) {
    for (End = Begin + 1;
         End < Cases.size() && Cases[End].first - Cases[Begin].first <
                                   (End - Begin + 1) * MaxEntriesPerCase;)
      ++End;
    if (End - Begin > Run.size())
      Run = ArrayRef(Cases).slice(Begin, End - Begin);
  }
  Destinations.clear();
  for (auto [Value, To] : Run)
    Destinations.insert(To);
  if (Destinations.size() + 1 < MinDestinations)
    return;

  uint64_t Low = Run[0].first < 4 ? 0 : Run[0].first, High = Run.back().first;
  std::vector<BasicBlock *> Table(High - Low + 1);
  for (auto [Value, To] : Run)
    Table[Value - Low] = To;

  IRBuilder<> Builder(&Switch);
  Value *Index = Builder.CreateSub(
      Builder.CreateZExt(Switch.getCondition(), Builder.getInt64Ty()),
      Builder.getInt64(Low));
  BasicBlock *From = Switch.getParent();
  BasicBlock *Rest =
      BasicBlock::Create(Switch.getContext(), "", From->getParent());
  SwitchInst *Others = SwitchInst::Create(Switch.getCondition(),
                                          Switch.getDefaultDest(), 0, Rest);
  for (auto &Case : Switch.cases())
    if (Case.getCaseValue()->getZExtValue() - Low >= Table.size())
      Others->addCase(Case.getCaseValue(), Case.getCaseSuccessor());
  for (BasicBlock *To : successors(Others))
    for (PHINode &Phi : To->phis())
      Phi.addIncoming(Phi.getIncomingValueForBlock(From), Rest);
  // With no code there, a bad index would run on into the next function.
  if (!Others->getNumCases() && Others->defaultDestUndefined())
    IRBuilder<>(Others).CreateIntrinsic(Intrinsic::trap, {}, {});
  jumpThrough(Switch, Index, Table, Rest);
}

/// A label's address becomes its number, from 1, in its function's table.
static void guardComputedGotos(llvm::Function &F,
                               ArrayRef<IndirectBrInst *> Gotos,
                               bool OnlyCompare) {
  IRBuilder<> Builder(F.getContext());
  SetVector<BasicBlock *> Labels;
  Labels.insert(nullptr);
  for (IndirectBrInst *Goto : Gotos)
    for (BasicBlock *To : Goto->successors())
      if (BlockAddress *Address = BlockAddress::lookup(To);
          Labels.insert(To) && Address) {
        Address->replaceAllUsesWith(ConstantExpr::getIntToPtr(
            Builder.getInt64(Labels.size() - 1), Address->getType()));
        Address->destroyConstant();
      }

  BasicBlock *Trap = BasicBlock::Create(F.getContext(), "", &F);
  Builder.SetInsertPoint(Trap);
  Builder.CreateIntrinsic(Intrinsic::trap, {}, {});
  Builder.CreateUnreachable();
  for (IndirectBrInst *Goto : Gotos) {
    std::vector<BasicBlock *> Table;
    for (BasicBlock *To : Labels)
      Table.push_back(is_contained(Goto->successors(), To) ? To : nullptr);
    Builder.SetInsertPoint(Goto);
    Value *Index =
        Builder.CreatePtrToInt(Goto->getAddress(), Builder.getInt64Ty());
    if (OnlyCompare)
      compareThrough(*Goto, Index, Table, Trap);
    else
      jumpThrough(*Goto, Index, Table, Trap);
  }
}

void guardJumps(Module &M, bool OnlyCompare) {
  for (llvm::Function &F : M) {
    if (F.isDeclaration())
      continue;
    SmallVector<SwitchInst *> Switches;
    SmallVector<IndirectBrInst *> Gotos;
    for (BasicBlock &Block : F) {
      if (auto *Switch = dyn_cast<SwitchInst>(Block.getTerminator()))
        Switches.push_back(Switch);
      if (auto *Goto = dyn_cast<IndirectBrInst>(Block.getTerminator()))
        Gotos.push_back(Goto);
    }
    if (!OnlyCompare && !F.getFnAttribute("no-jump-tables").getValueAsBool())
      for (SwitchInst *Switch : Switches)
        guardSwitch(*Switch);
    if (!Gotos.empty())
      guardComputedGotos(F, Gotos, OnlyCompare);
    F.addFnAttr("no-jump-tables", "true");
  }
}

} // namespace cfi
