//===- Prepare.cpp - Which contracts apply to a unit ----------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A function takes the contract of the pointer that its address flows to. The
// facts name that pointer: a field, a kobj method, or a parameter. Gates and
// checks come later, and add no facts.

#include "facts/Extract.h"
#include "facts/Rules.h"
#include "isolate/Isolate.h"
#include "isolate/Unit.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace cfi::isolate {
namespace {

class Propagation {
public:
  Propagation(Module &M, const Facts &Flows, const Contracts &All);
  void mark(llvm::Function &F);

private:
  std::string pointerAt(Node Id) const;

  Module &M;
  const Facts &Flows;
  const Contracts &All;
  DenseMap<Node, SmallVector<const Fact *, 2>> Onward;
  /// Each parameter of a function that has a contract, as an entry is named.
  DenseMap<Node, std::string> Parameters;
};

} // namespace

Propagation::Propagation(Module &M, const Facts &Flows, const Contracts &All)
    : M(M), Flows(Flows), All(All) {
  for (const Fact &F : Flows.Flows)
    if (F.Flow.cf_kind == CFI_FACT_TOKEN ||
        (F.Flow.cf_kind == CFI_FACT_COPY && F.Flow.cf_pass & PassCode))
      Onward[F.Flow.cf_src].push_back(&F);

  Facts Names(Flows.unit());
  auto Name = [&](const Contract &C, unsigned N, const Twine &As) {
    if (const llvm::Function *F = M.getFunction(C.Name);
        F && C.Is != Contract::Inside)
      Parameters[Names.part(Names.function(C.Name, F->hasLocalLinkage()),
                            Argument + N)] = As.str();
  };
  for (const auto &Function : All.Functions)
    for (unsigned N = 0; N < Function.second->Parameters.size(); ++N)
      Name(*Function.second, N, Function.first() + ".PARAMETER" + Twine(N));
  for (const auto &Entry : All.Entries)
    if (auto Taker = All.parameterOf(Entry.first()))
      Name(*Taker->first, Taker->second, Entry.first());
}

/// What an entry for that node would be called; empty if it is on the way.
std::string Propagation::pointerAt(Node Id) const {
  if (auto It = Parameters.find(Id); It != Parameters.end())
    return It->second;
  StringRef Name = Flows.nameOf(Id);
  if (Name.consume_front("kobj_method.func[") && Name.consume_back("_desc]"))
    return Name.str();
  // Where a "registry" rule sends an event's handler.
  if (Name.starts_with("<") && Name.ends_with(".eh_func>"))
    Name = Name.drop_front().drop_back();
  return isField(Name) ? Name.str() : "";
}

void Propagation::mark(llvm::Function &F) {
  const Contract *Chosen = nullptr;
  StringRef Symbol = symbolOf(F);
  if (auto It = All.Implements.find(Symbol); It != All.Implements.end())
    Chosen = All.Entries.lookup(It->second.first);

  SetVector<Node> Reached;
  Reached.insert(Facts(Flows.unit()).function(Symbol, F.hasLocalLinkage()));
  for (size_t N = 0; N < Reached.size(); ++N)
    for (const Fact *Step : Onward.lookup(Reached[N])) {
      std::string Pointer = pointerAt(Step->Flow.cf_dst);
      if (Pointer.empty()) {
        // A driver's table, as the analysis of devices keeps it.
        if (!Flows.nameOf(Step->Flow.cf_dst).ends_with("[method]"))
          Reached.insert(Step->Flow.cf_dst);
        continue;
      }
      StringRef Struct = StringRef(Pointer).split('.').first;
      const Contract *C = All.Entries.lookup(Pointer);
      std::string Flow =
          (Flows.describe(Step->At) + ": " + Symbol + " goes to " + Pointer)
              .str();
      if (!C && !All.Private.contains(Struct))
        note(M, Note::Unsafe, Pointer,
             "/* " + Flow + ". If the kernel never calls that: private " +
                 Struct + "; */\ventry RESULT " + Pointer +
                 "(PARAMETERS)\v\tprincipal(shared);");
      else if (C && Chosen && C != Chosen)
        fatal(Flow + ", but has the contract of " + Chosen->Name + " at " +
              Chosen->At.place() + "; one contract must serve both");
      else if (C && !Chosen && F.isDeclaration())
        note(M, Note::Unsafe, Symbol,
             "/* " + Flow + ", and is defined elsewhere. */\vimplements " +
                 C->Name + " " + Symbol + ";");
      Chosen = C ? C : Chosen;
    }
  if (Chosen)
    F.addFnAttr(EntryMark, Chosen->Name);
}

/// The struct that \p T is, or is an array of.
static const DICompositeType *recordOf(const DIType *T) {
  while (T) {
    if (auto *Derived = dyn_cast<DIDerivedType>(T)) {
      if (T->getTag() == dwarf::DW_TAG_pointer_type)
        return nullptr;
      T = Derived->getBaseType();
    } else if (T->getTag() == dwarf::DW_TAG_array_type) {
      T = cast<DICompositeType>(T)->getBaseType();
    } else {
      break;
    }
  }
  return dyn_cast_or_null<DICompositeType>(T);
}

/// A field within \p Record that the kernel calls through, or nothing.
static std::string entryIn(const DICompositeType &Record,
                           const Contracts &All) {
  for (const DINode *Element : Record.getElements()) {
    auto *Member = dyn_cast<DIDerivedType>(Element);
    if (!Member)
      continue;
    std::string Name = (Record.getName() + "." + Member->getName()).str();
    if (All.Entries.contains(Name))
      return Name;
    if (auto *Inner = recordOf(Member))
      if (Name = entryIn(*Inner, All); !Name.empty())
        return Name;
  }
  return "";
}

static void markVariable(GlobalVariable &Variable, const Contracts &All) {
  if (!Variable.hasLocalLinkage() && Variable.getValueType()->isPointerTy() &&
      All.Objects.contains(Variable.getName()))
    Variable.addAttribute(ObjectMark, Variable.getName());
  SmallVector<DIGlobalVariableExpression *> Described;
  Variable.getDebugInfo(Described);
  const DICompositeType *Record =
      Described.empty() ? nullptr
                        : recordOf(Described[0]->getVariable()->getType());
  if (!Record)
    return;
  if (All.Objects.contains(Record->getName()))
    Variable.addAttribute(ObjectMark, Record->getName());
  else if (std::string Entry = entryIn(*Record, All);
           !Entry.empty() && !Variable.isConstant())
    note(*Variable.getParent(), Note::Unsafe, Record->getName(),
         "/* The module could overwrite " + Entry + " in " +
             Variable.getName() + ". */\vobject " + Record->getName() + ";");
}

/// What a trusted function calls is trusted there, and only there.
static void flatten(llvm::Function &F, const Contract &C) {
  constexpr unsigned MostCalls = 1000;
  for (unsigned Count = 0;; ++Count) {
    auto Next = find_if(instructions(F), [](Instruction &I) {
      auto *Call = dyn_cast<CallBase>(&I);
      return Call && Call->getCalledFunction() &&
             !Call->getCalledFunction()->isDeclaration();
    });
    if (Next == inst_end(F))
      return;
    InlineFunctionInfo Info;
    if (Count == MostCalls ||
        !InlineFunction(cast<CallBase>(*Next), Info).isSuccess())
      fatal(C.At.place() + ": what " + C.Name + " calls cannot be inlined");
  }
}

static void markPointerCalls(llvm::Function &F, const Facts &Flows,
                             const Contracts &All) {
  for (Instruction &I : instructions(F)) {
    auto *Call = dyn_cast<CallBase>(&I);
    std::optional<uint32_t> Site = Call ? bundledNumber(*Call) : std::nullopt;
    if (!Site)
      continue;
    StringRef Name = Flows.nameOf(Flows.Sites[*Site].Callee);
    if (isField(Name) && All.Functions.contains(Name))
      Call->addFnAttr(Attribute::get(F.getContext(), PointerMark, Name));
  }
}

/// A module must not choose where its stack pointer goes. So an array of
/// variable length gets a fixed room, and a longer one traps.
static void boundArrays(llvm::Function &F) {
  constexpr uint64_t Room = 1024;
  SmallVector<AllocaInst *> Arrays;
  SmallVector<Instruction *> Scopes;
  for (BasicBlock &Block : F) {
    // What alloca() gives has no scope, and is refused later.
    bool Scoped = false;
    for (Instruction &I : Block)
      if (auto *Call = dyn_cast<CallBase>(&I);
          Call && is_contained({Intrinsic::stacksave, Intrinsic::stackrestore},
                               Call->getIntrinsicID())) {
        Scoped = Call->getIntrinsicID() == Intrinsic::stacksave;
        Scopes.push_back(Call);
      } else if (Scoped && isa<AllocaInst>(I)) {
        Arrays.push_back(cast<AllocaInst>(&I));
      }
  }
  for (AllocaInst *Array : Arrays) {
    uint64_t Each =
        F.getDataLayout().getTypeAllocSize(Array->getAllocatedType());
    Value *Length = Array->getArraySize();
    Value *Most =
        ConstantInt::get(Length->getType(), Room / std::max<uint64_t>(Each, 1));
    IRBuilder<> B(Array);
    B.SetInsertPoint(SplitBlockAndInsertIfThen(B.CreateICmpUGT(Length, Most),
                                               Array, /*Unreachable=*/true));
    B.CreateIntrinsic(Intrinsic::trap, {}, {});
    Array->setOperand(0, Most);
    Array->moveBefore(&F.getEntryBlock().front());
    // Each copy would take its own room in the caller's frame.
    F.removeFnAttr(Attribute::AlwaysInline);
    F.addFnAttr(Attribute::NoInline);
  }
  for (Instruction *I : Scopes) {
    if (!I->use_empty())
      I->replaceAllUsesWith(Constant::getNullValue(I->getType()));
    I->eraseFromParent();
  }
}

void preserve(Module &M, ArrayRef<std::string> Paths) {
  Contracts All(Paths);
  for (llvm::Function &F : M) {
    const Contract *C = All.Functions.lookup(symbolOf(F));
    if (!C || C->Is == Contract::Function || F.isDeclaration())
      continue;
    if (C->Is == Contract::Inline) {
      // A function of the module's own may happen to have the name.
      if (!F.hasLocalLinkage() || !F.getSubprogram() ||
          !F.getSubprogram()->getFilename().ends_with(".h"))
        continue;
      if (F.hasAddressTaken())
        fatal(M.getSourceFileName() + ": takes the address of " + C->Name +
              ", which would bypass its contract at " + C->At.place());
    }
    F.addFnAttr(ContractMark, utostr(F.getLinkage()));
    F.removeFnAttr(Attribute::AlwaysInline);
    F.addFnAttr(Attribute::NoInline);
  }
}

void prepare(Module &M, const Facts &Flows, const Rules &R,
             ArrayRef<std::string> Paths) {
  Contracts All(Paths);
  for (const auto &Entry : All.Entries)
    if (R.Unshared.contains(Entry.first().split('.').first))
      fatal(Entry.second->At.place() +
            ": the kernel does not check who wrote " + Entry.first() +
            "; take its struct out of the 'unshared' rule");
  if (!M.ifunc_empty() || M.getNamedValue("llvm.global_ctors") ||
      M.getNamedValue("llvm.global_dtors") ||
      any_of(M.aliases(),
             [](GlobalAlias &A) { return A.getValueType()->isFunctionTy(); }))
    fatal(M.getSourceFileName() + ": an isolated module can have no ifunc, "
                                  "constructor, destructor or function alias");
  note(M, Note::Unit, "");
  for (GlobalVariable &Variable : M.globals())
    markVariable(Variable, All);

  Propagation Entries(M, Flows, All);
  for (llvm::Function &F : M) {
    Entries.mark(F);
    markPointerCalls(F, Flows, All);
    boundArrays(F);
  }
  for (llvm::Function &F : M) {
    if (!F.hasFnAttribute(ContractMark))
      continue;
    if (const Contract &C = *All.Functions.lookup(symbolOf(F));
        C.Is == Contract::Inline)
      flatten(F, C);
    // Its calls must reach rewrite() with all their arguments, used or not. The
    // optimiser assumes nothing of a weak function.
    F.setLinkage(GlobalValue::WeakAnyLinkage);
  }
}

} // namespace cfi::isolate
