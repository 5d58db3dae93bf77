//===- Calls.cpp - Guards on indirect calls, and marks on their targets ---===//
// SPDX-License-Identifier: BSD-2-Clause

#include "facts/Extract.h"
#include "facts/Tables.h"
#include "rewrite/ReturnForms.h"
#include "rewrite/Rewrite.h"
#include "support/Diagnostics.h"
#include "support/Options.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Endian.h"

#include <map>

using namespace llvm;

namespace cfi {

/// A thunk takes its pointer in %r10 and works in %r11.
static bool leavesScratchRegisters(CallingConv::ID Convention) {
  return is_contained({CallingConv::C, CallingConv::Fast, CallingConv::Cold,
                       CallingConv::Win64, CallingConv::X86_64_SysV,
                       CallingConv::PreserveMost, CallingConv::PreserveAll},
                      Convention);
}

static void callThunk(CallBase &Call, StringRef Name) {
  Module &M = *Call.getModule();
  LLVMContext &Context = M.getContext();
  auto *Thunk = cast<llvm::Function>(
      M.getOrInsertFunction(Name, Type::getVoidTy(Context)).getCallee());
  Thunk->setDSOLocal(true);

  // A "nest" argument goes in %r10 and displaces no other.
  FunctionType *Old = Call.getFunctionType();
  SmallVector<Type *> Parameters{Call.getCalledOperand()->getType()};
  append_range(Parameters, Old->params());
  SmallVector<Value *> Arguments{Call.getCalledOperand()};
  append_range(Arguments, Call.args());
  AttributeList Attributes = Call.getAttributes();
  SmallVector<AttributeSet> OfArguments{
      AttributeSet().addAttribute(Context, Attribute::Nest)};
  for (unsigned I = 0; I < Call.arg_size(); ++I)
    OfArguments.push_back(Attributes.getParamAttrs(I));

  auto *Type =
      FunctionType::get(Old->getReturnType(), Parameters, Old->isVarArg());
  IRBuilder<> Builder(&Call);
  CallBase *New;
  if (auto *Invoke = dyn_cast<InvokeInst>(&Call)) {
    New = Builder.CreateInvoke(Type, Thunk, Invoke->getNormalDest(),
                               Invoke->getUnwindDest(), Arguments);
  } else {
    // The return address is what names the site in a report.
    CallInst *Plain = Builder.CreateCall(Type, Thunk, Arguments);
    Plain->setTailCallKind(Call.isMustTailCall() ? CallInst::TCK_MustTail
                                                 : CallInst::TCK_NoTail);
    New = Plain;
  }
  New->setCallingConv(Call.getCallingConv());
  New->setAttributes(AttributeList::get(
      Context,
      Attributes.getFnAttrs().removeAttribute(Context, Attribute::AllocSize),
      Attributes.getRetAttrs(), OfArguments));
  Call.replaceAllUsesWith(New);
  Call.eraseFromParent();
}

namespace {

/// Once its function is inlined, a copy of a call may read a known table, or a
/// known row of one. It then gets a site of its own. Its arguments still go to
/// all the targets of the call as it was written.
class Narrower {
public:
  explicit Narrower(Facts &Out);
  /// The number of the site for a copy of the call numbered \p Number.
  uint32_t narrow(CallBase &Call, uint32_t Number, LazyValueInfo &Ranges);

private:
  Facts &Out;
  DenseSet<Node> Known;
  /// The targets of the calls that were seen to read a table as written.
  DenseMap<Node, DenseSet<Node>> Given;
  std::map<std::pair<uint32_t, std::vector<Node>>, uint32_t> Made;
};

} // namespace

Narrower::Narrower(Facts &Out) : Out(Out) {
  for (const Function &F : Out.Functions)
    Known.insert(F.Id);
  for (const Site &S : Out.Sites)
    if (Listed::isName(Out.nameOf(S.Callee)))
      Given[S.Callee];
  for (const Fact &F : Out.Flows)
    if (auto It = Given.find(F.Flow.cf_dst);
        It != Given.end() && F.Flow.cf_kind == CFI_FACT_TOKEN)
      It->second.insert(F.Flow.cf_src);
}

uint32_t Narrower::narrow(CallBase &Call, uint32_t Number,
                          LazyValueInfo &Ranges) {
  std::optional<Listed> Only = listedTargets(Call, &Ranges);
  if (!Only)
    return Number;
  Site Written = Out.Sites[Number];
  auto Before = Given.find(Written.Callee);
  std::vector<Node> Targets;
  for (const llvm::Function *Target : Only->Targets) {
    Node Id = Out.function(symbolOf(*Target), Target->hasLocalLinkage());
    if (!Known.contains(Id) ||
        (Before != Given.end() && !Before->second.contains(Id)))
      return Number;
    Targets.push_back(Id);
  }
  auto [It, New] = Made.try_emplace({Number, Targets}, Out.Sites.size());
  if (New) {
    Out.Here = Written.At;
    Node Callee = Out.temporary(Only->name(Out.nameOf(Written.Callee)));
    for (Node Target : Targets)
      Out.token(Callee, Target);
    Out.site(Callee, Written.Type, Out.text(Written.Function));
  }
  return It->second;
}

void guardCalls(Module &M, Facts &Out, DenseSet<uint32_t> Lent) {
  // An offer carries no facts, so it can use only the sites of the source.
  bool Offer = Options::inherited().Offer;
  Narrower Tables(Out);
  DenseSet<uint32_t> Live = std::move(Lent);
  for (llvm::Function &F : M) {
    AssumptionCache Assumptions(F);
    LazyValueInfo Ranges(&Assumptions, &M.getDataLayout());
    for (Instruction &I : make_early_inc_range(instructions(F))) {
      auto *Call = dyn_cast<CallBase>(&I);
      if (!Call || Call->isInlineAsm())
        continue;
      std::optional<uint32_t> Number = bundledNumber(*Call);
      if (isa<GlobalValue>(Call->getCalledOperand())) {
        if (Number) {
          Call->replaceAllUsesWith(CallBase::removeOperandBundle(
              Call, LLVMContext::OB_kcfi, Call->getIterator()));
          Call->eraseFromParent();
        }
        continue;
      }
      if (!Number && isa<Constant>(Call->getCalledOperand())) {
        Number = Out.Sites.size();
        Out.site(Out.named("<fixed address>"), 0, symbolOf(F));
      }
      if (!Number || !leavesScratchRegisters(Call->getCallingConv()))
        fatal(M.getSourceFileName() + ": cannot guard an indirect call in " +
              symbolOf(F) + ": " +
              (Number ? "its calling convention uses %r10 or %r11"
                      : "the source has no such call"));
      if (!Offer)
        Number = Tables.narrow(*Call, *Number, Ranges);
      Live.insert(*Number);
      callThunk(*Call, Out.text(Out.Sites[*Number].Thunk));
    }
  }
  uint32_t Number = 0;
  erase_if(Out.Sites, [&](const Site &) { return !Live.contains(Number++); });
}

static bool addressTaken(const GlobalValue &Global) {
  Global.removeDeadConstantUsers();
  return any_of(Global.uses(), [](const Use &U) {
    auto *Call = dyn_cast<CallBase>(U.getUser());
    return !(Call && Call->isCallee(&U)) && !isa<BlockAddress>(U.getUser());
  });
}

void markTargets(Module &M, Facts &Out, ArrayRef<WeakTrackingVH> Globals) {
  Options O = Options::inherited();
  LLVMContext &Context = M.getContext();
  for (llvm::Function &F : M) {
    if (F.isDeclaration() || (F.hasLocalLinkage() && !addressTaken(F)))
      continue;
    // The prefix takes the function's alignment, so it must be as long.
    std::vector<uint8_t> Prefix(
        std::max<uint64_t>(CFI_PREFIX_SIZE, F.getAlign().valueOrOne().value()),
        0xcc);
    // The link chooses indexes; this one serves if only a module takes F.
    uint64_t Index = uint32_t(nodeId(F.getName()) << 1);
    support::endian::write64le(&Prefix[Prefix.size() - 8],
                               Index << 32 | CFI_PREFIX_NOP);
    F.setPrefixData(ConstantDataArray::get(Context, Prefix));
  }

  for (auto [Record, Handle] : zip(Out.Functions, Globals)) {
    auto *Global = dyn_cast_or_null<GlobalValue>(Handle);
    if (!Global || !addressTaken(*Global))
      continue;
    Record.Flags |= Function::Taken;
    // The optimiser may give a static function the name of its alias.
    if (symbolOf(*Global) != Out.text(Record.Symbol) && O.Returns)
      M.appendModuleInlineAsm(
          leadDirective(Record.Id, Out.function(symbolOf(*Global),
                                                Global->hasLocalLinkage())));
    if (!(Record.Flags & Function::Local))
      continue;
    if (isa<GlobalIFunc>(Global)) {
      // In a program its address is a PLT entry's, which has no index. The
      // policy needs the symbol itself, since an alias gets another entry.
      if (O.Kind == CFI_IMAGE_PROGRAM) {
        Global->setName(Global->getName() + "." + utohexstr(Record.Id, true));
        Global->setLinkage(GlobalValue::ExternalLinkage);
        Global->setVisibility(GlobalValue::HiddenVisibility);
        Record.Symbol = Out.intern(symbolOf(*Global));
        Record.Flags &= ~Function::Local;
        Out.copy(Out.part(Out.function(symbolOf(*Global), false), Interior),
                 Out.part(Record.Id, Interior), PassCode);
      }
      continue;
    }
    Type *Byte = Type::getInt8Ty(Context);
    Constant *Index = ConstantExpr::getGetElementPtr(
        Byte, Global,
        ConstantInt::getSigned(Type::getInt64Ty(Context), CFI_INDEX_OFFSET));
    GlobalAlias::create(Byte, 0, GlobalValue::ExternalLinkage,
                        indexAlias(Record.Id), Index, &M)
        ->setVisibility(GlobalValue::HiddenVisibility);
  }
}

} // namespace cfi
