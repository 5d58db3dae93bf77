//===- Rewrite.cpp - The boundary of an isolated unit ---------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A call to the kernel gets its contract's hooks on either side. An entry keeps
// its name and address, and becomes a gate. If the module may call it too, its
// code goes to a new function, which the gate calls. In a module that moves,
// both are ordinary bodies behind the one wrapper.

#include "facts/Extract.h"
#include "isolate/Isolate.h"
#include "isolate/Unit.h"
#include "security/lxfi/lxfi_format.h"
#include "support/Diagnostics.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace cfi::isolate {

using llvm::Function;

/// Names the code behind a gate; no identifier can.
constexpr StringRef InsideSuffix = ".0inside";
constexpr StringRef PendingNotes = "lxfi.notes";
/// The CALL of a function that the module calls through its own pointers.
constexpr uint64_t OwnCall = LXFI_CALL;

void note(Module &M, Note Kind, StringRef Symbol, const Twine &Text) {
  std::string Line = (Twine(char(Kind)) + "\t" + Symbol + "\t" + Text).str();
  M.getOrInsertNamedMetadata(PendingNotes)
      ->addOperand(
          MDNode::get(M.getContext(), MDString::get(M.getContext(), Line)));
}

std::string placeOf(const Instruction &I) {
  if (const DILocation *At = I.getDebugLoc())
    return (At->getFilename() + ":" + Twine(At->getLine()) + ": in " +
            At->getScope()->getSubprogram()->getName())
        .str();
  return I.getModule()->getSourceFileName() + ": in " +
         I.getFunction()->getName().str();
}

namespace {

class Boundary {
public:
  Boundary(Module &M, const Contracts &All);
  void rewrite();

private:
  const Contract *gateOf(const Function &F) const;
  const Contract *importOf(const Function &F) const;
  const Contract *importOf(const CallBase &Call) const;
  void guardCall(CallInst &Call);
  void defineGate(Function &F, const Contract &C);
  void listGrants();
  void grant(uint64_t Type, Constant *Base, uint64_t Size = 1);
  void emit();

  Module &M;
  const Contracts &All;
  std::vector<Function *> Own, Trusted;
  std::vector<CallInst *> Calls;
  SetVector<const Contract *> Needed;
  SetVector<const Function *> Denied;
  std::vector<Constant *> Grants;
  std::optional<Hooks> H;
};

} // namespace

static Function *calleeOf(const CallBase &Call) {
  return dyn_cast<Function>(Call.getCalledOperand());
}

const Contract *Boundary::gateOf(const Function &F) const {
  const Contract *C = All.Functions.lookup(symbolOf(F));
  if (C && C->Is == Contract::Inside && F.hasFnAttribute(ContractMark)) {
    if (F.hasFnAttribute(EntryMark))
      fatal(C->At.place() + ": the kernel calls " + C->Name +
            ", so its entry's contract must name the principal");
    return C;
  }
  if (F.hasLocalLinkage() && !F.hasAddressTaken())
    return nullptr;
  return All.Entries.lookup(F.getFnAttribute(EntryMark).getValueAsString());
}

const Contract *Boundary::importOf(const Function &F) const {
  const Contract *C = All.Functions.lookup(symbolOf(F));
  if (!C || C->Is == Contract::Inside)
    return nullptr;
  return F.isDeclaration() || F.hasFnAttribute(ContractMark) ? C : nullptr;
}

/// A call through a variable of the kernel's has the contract of that name.
const Contract *Boundary::importOf(const CallBase &Call) const {
  if (const Function *Callee = calleeOf(Call))
    return importOf(*Callee);
  if (Call.hasFnAttr(PointerMark))
    return All.Functions.lookup(Call.getFnAttr(PointerMark).getValueAsString());
  auto *Variable = dyn_cast_or_null<GlobalVariable>(
      getLoadStorePointerOperand(Call.getCalledOperand()));
  return Variable && Variable->isDeclaration()
             ? All.Functions.lookup(Variable->getName())
             : nullptr;
}

Boundary::Boundary(Module &M, const Contracts &All) : M(M), All(All) {
  for (Function &F : M) {
    if (F.hasFnAttribute(ContractMark))
      F.setLinkage(GlobalValue::LinkageTypes(
          F.getFnAttributeAsParsedInteger(ContractMark)));
    F.removeDeadConstantUsers();
    if (!F.isDeclaration())
      (importOf(F) ? Trusted : Own).push_back(&F);
  }
  for (Function *F : Own) {
    if (F->hasFnAttribute(Attribute::Naked))
      fatal(M.getSourceFileName() + ": " + F->getName() +
            " is naked, so it cannot be isolated");
    if (const Contract *C = gateOf(*F))
      Needed.insert(C);
    for (Instruction &I : instructions(F)) {
      auto *Call = dyn_cast<CallInst>(&I);
      if (isa<InvokeInst>(I) || (Call && Call->isMustTailCall()))
        fatal(placeOf(I) + ": this call cannot be isolated");
      Function *Callee = Call ? calleeOf(*Call) : nullptr;
      if (!Call || Call->isInlineAsm() || (Callee && Callee->isIntrinsic()))
        continue;
      Calls.push_back(Call);
      if (const Contract *C = importOf(*Call))
        Needed.insert(C);
    }
  }
}

void Boundary::guardCall(CallInst &Call) {
  IRBuilder<> B(&Call);
  Function *Callee = calleeOf(Call);
  // A variable of the caller's may be recalled after the call.
  Call.setTailCallKind(CallInst::TCK_None);
  const Contract *C = importOf(Call);
  if (!Callee && !C) {
    H->call(B, "callable",
            {B.getInt64(OwnCall), Call.getCalledOperand(),
             B.CreateGlobalString("a call through a pointer")});
    return;
  }
  if (!C) {
    if (!Callee->isDeclaration())
      return;
    if (!Callee->hasFnAttribute(EntryMark) ||
        !All.Implements.contains(symbolOf(*Callee))) {
      Denied.insert(Callee);
      return;
    }
    // Another unit's entry. If it is the kernel's, nothing has this name.
    std::string Inside = (symbolOf(*Callee) + InsideSuffix).str();
    Call.setCalledOperand(
        M.getOrInsertFunction(Inside, Callee->getFunctionType()).getCallee());
    note(M, Note::Denied, Inside, H->Drafts.lookup(symbolOf(*Callee)));
    return;
  }
  if (!Callee || Callee->isDeclaration())
    note(M, Note::Import, C->Name, C->At.place());
  if (Call.hasStructRetAttr())
    fatal(C->At.place() + ": a contract cannot return a struct");
  SmallVector<Value *> Arguments(Call.args());
  Arguments.resize(Call.getFunctionType()->getNumParams() +
                   C->Parameters.size() - C->Fixed);
  Arguments.push_back(Call.getCalledOperand());
  H->call(B, *C, true, Arguments, Call.getFunction()->getName());
  if (!Call.getType()->isVoidTy())
    Arguments.insert(Arguments.end() - 1, &Call);
  B.SetInsertPoint(Call.getParent(), std::next(Call.getIterator()));
  B.SetCurrentDebugLocation(Call.getDebugLoc());
  H->call(B, *C, false, Arguments, Call.getFunction()->getName());
}

/// Through the gate, the module could have its own arguments granted to it.
static bool staysInside(const Use &U, const Contract &C) {
  auto *Call = dyn_cast<CallBase>(U.getUser());
  return isa<BlockAddress>(U.getUser()) ||
         (C.Is == Contract::Entry && Call && Call->isCallee(&U));
}

/// Whether \p F's code needs a function apart from its gate. It does if the
/// module may call it directly, or if it has variables: the record of the call
/// stays out of their frame.
static bool needsInside(const Function &F, const Contract &C) {
  return (C.Is == Contract::Entry && !F.hasLocalLinkage()) ||
         any_of(F.uses(), [&](const Use &U) { return staysInside(U, C); }) ||
         any_of(F.args(), std::mem_fn(&Argument::hasByValAttr)) ||
         any_of(instructions(F), IsaPred<AllocaInst>);
}

/// Moves \p F's code to a new function, and leaves only a call to that.
static void splitInside(Function &F, const Contract &C) {
  Function *Inside = Function::Create(F.getFunctionType(), F.getLinkage(),
                                      F.getName() + InsideSuffix);
  F.getParent()->getFunctionList().insert(F.getIterator(), Inside);
  Inside->copyAttributesFrom(&F);
  Inside->setSubprogram(F.getSubprogram());
  F.setSubprogram(nullptr);
  Inside->setIsNewDbgInfoFormat(F.IsNewDbgInfoFormat);
  Inside->splice(Inside->end(), &F);
  for (auto [Old, New] : zip(F.args(), Inside->args()))
    Old.replaceAllUsesWith(&New);
  F.replaceUsesWithIf(Inside, [&](Use &U) { return staysInside(U, C); });

  IRBuilder<> B(BasicBlock::Create(F.getContext(), "", &F));
  SmallVector<Value *> Given(make_pointer_range(F.args()));
  CallInst *Call = B.CreateCall(Inside, Given);
  Call->setCallingConv(F.getCallingConv());
  Call->setAttributes(F.getAttributes().removeFnAttributes(F.getContext()));
  B.CreateRet(Call->getType()->isVoidTy() ? nullptr : Call);
}

void Boundary::defineGate(Function &F, const Contract &C) {
  if (F.isVarArg() || F.hasStructRetAttr())
    fatal(C.At.place() + ": a gate cannot pass on what " + F.getName() +
          " takes or returns");
  if (needsInside(F, C))
    splitInside(F, C);
  for (auto Kind : {Attribute::StackProtect, Attribute::StackProtectReq,
                    Attribute::StackProtectStrong})
    F.removeFnAttr(Kind);
  if (!F.hasLocalLinkage() && C.Is == Contract::Entry)
    note(M, Note::Gate, F.getName(), C.Name);

  // FreeBSD casts functions that ignore their last parameters, or give nothing.
  IRBuilder<> B(&F.getEntryBlock().front());
  SmallVector<Value *> Arguments(make_pointer_range(F.args()));
  Arguments.resize(C.Parameters.size());
  Arguments.push_back(B.CreateAlloca(H->Frame));
  H->call(B, C, true, Arguments, F.getName());
  for (BasicBlock &Block : F)
    if (auto *Return = dyn_cast<ReturnInst>(Block.getTerminator())) {
      B.SetInsertPoint(Return);
      // The contract must see what the kernel gets, even if that is undefined.
      if (Value *Result = Return->getReturnValue())
        Return->setOperand(0, B.CreateFreeze(Result));
      SmallVector<Value *> After = Arguments;
      if (C.Result != "void")
        After.insert(After.end() - 1, Return->getReturnValue());
      H->call(B, C, false, After, F.getName());
    }
}

void Boundary::grant(uint64_t Type, Constant *Base, uint64_t Size) {
  auto *Word = Type::getInt64Ty(M.getContext());
  Grants.push_back(ConstantStruct::getAnon(
      {ConstantInt::get(Word, Type), Base, ConstantInt::get(Word, Size)}));
}

void Boundary::listGrants() {
  for (Function &F : M) {
    // The loader lets another module link to a gate, and knows it by its CALL.
    bool Linkable = !F.isDeclaration() && !F.hasLocalLinkage() &&
                    F.hasFnAttribute(EntryMark);
    if (!Linkable && none_of(F.uses(), [](const Use &U) {
          auto *Call = dyn_cast<CallBase>(U.getUser());
          return !(Call && Call->isCallee(&U)) &&
                 !isa<BlockAddress>(U.getUser());
        }))
      continue;
    const Contract *C = gateOf(F);
    bool Entry = C && C->Is == Contract::Entry;
    grant(Entry ? LXFI_TYPE(LXFI_CALL, C->Hash) : OwnCall, &F);
    // The kernel knows a pointer that it calls by that pointer's own name.
    for (StringRef Other : Entry ? ArrayRef(C->Also) : std::nullopt)
      if (isField(Other))
        grant(LXFI_TYPE(LXFI_CALL, lxfi_entry_hash(Other.data(), Other.size())),
              &F);
    if (!Entry && F.isDeclaration())
      note(M, Note::Denied, symbolOf(F),
           "/* " + M.getSourceFileName() + " takes the address of " +
               symbolOf(F) + ". */\vimplements ENTRY " + symbolOf(F) + ";");
  }
  for (GlobalVariable &Variable : M.globals()) {
    Variable.removeDeadConstantUsers();
    StringRef Section = Variable.getSection();
    if (Variable.isDeclaration()) {
      if (auto It = All.Variables.find(Variable.getName());
          It != All.Variables.end())
        grant(refType(It->second), &Variable);
      continue;
    }
    uint64_t Size = M.getDataLayout().getTypeAllocSize(Variable.getValueType());
    if (Variable.hasAttribute(ObjectMark))
      grant(refType(Variable.getAttribute(ObjectMark).getValueAsString()),
            &Variable);
    else if (!Variable.isConstant() && !Variable.hasAppendingLinkage() &&
             (!Section.starts_with("set_") || Section == "set_vnet") &&
             !isPrivate(Variable, Size))
      grant(LXFI_WRITE, &Variable, Size);
  }
}

void Boundary::emit() {
  auto *Pointer = PointerType::getUnqual(M.getContext());
  auto *Self =
      cast<GlobalVariable>(M.getOrInsertGlobal(LXFI_MODULE_SYMBOL, Pointer));
  Self->setLinkage(GlobalValue::InternalLinkage);
  Self->setInitializer(ConstantPointerNull::get(Pointer));
  Self->setExternallyInitialized(true);
  grant(LXFI_MODULE_GRANT, Self);

  auto *Type = ArrayType::get(Grants[0]->getType(), Grants.size());
  auto *Table =
      new GlobalVariable(M, Type, false, GlobalValue::PrivateLinkage,
                         ConstantArray::get(Type, Grants), LXFI_GRANT_SET);
  Table->setSection(LXFI_GRANT_SECTION);
  Table->setAlignment(Align(alignof(lxfi_grant)));
  appendToUsed(M, {Table});

  std::string Text;
  raw_string_ostream OS(Text);
  OS << ".pushsection " << NotesSection << ",\"\",@progbits\n";
  NamedMDNode *Notes = M.getNamedMetadata(PendingNotes);
  for (const MDNode *Line :
       SetVector<MDNode *>(Notes->op_begin(), Notes->op_end())) {
    OS << ".ascii \"";
    OS.write_escaped(cast<MDString>(Line->getOperand(0))->getString());
    OS << "\\n\"\n";
  }
  Notes->eraseFromParent();
  M.appendModuleInlineAsm(Text + ".popsection");
}

void Boundary::rewrite() {
  listGrants();
  H.emplace(M, All, Needed.getArrayRef());
  unsigned Site = xxh3_64bits(M.getSourceFileName());
  for (Function *F : Own) {
    F->removeFnAttr(Attribute::Memory);
    checkStores(*F, *H, Site);
  }
  for (CallInst *Call : Calls)
    guardCall(*Call);
  for (Function *F : Own)
    if (const Contract *C = gateOf(*F))
      defineGate(*F, *C);

  for (const Contract *C : Needed)
    note(M, Note::Contract, C->At.place());
  for (const Function *F : Denied) {
    std::string Draft = H->Drafts.lookup(symbolOf(*F));
    note(M, Note::Denied, symbolOf(*F),
         Draft.empty() ? "function RESULT " + symbolOf(*F) + "(PARAMETERS);"
                       : Twine(Draft));
  }
  H->finish();
  for (Function *F : Trusted) {
    for (User *Call : make_early_inc_range(F->users())) {
      InlineFunctionInfo Info;
      InlineFunction(cast<CallBase>(*Call), Info);
    }
    if (F->use_empty())
      F->eraseFromParent();
  }
  emit();
}

void rewrite(Module &M, ArrayRef<std::string> Paths) {
  if (std::string Code = hiddenCode(M.getModuleInlineAsm()); !Code.empty())
    fatal(M.getSourceFileName() + ": '" + Code +
          "' is assembly outside a function, which cannot be isolated");
  Contracts All(Paths);
  Boundary(M, All).rewrite();
}

} // namespace cfi::isolate
