//===- Hooks.cpp - Compiles contracts, and copies them into a unit --------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Clang runs a second time, on the unit's source followed by its contracts as
// C. So a contract is checked against the prototype that the unit saw, and can
// use the unit's own types. Only the hooks are kept.

#include "isolate/Draft.h"
#include "isolate/Isolate.h"
#include "isolate/Translate.h"
#include "isolate/Unit.h"
#include "security/lxfi/lxfi_format.h"
#include "support/Diagnostics.h"
#include "support/Host.h"

#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace cfi::isolate {

static constexpr char FlagsVariable[] = "CFI_TABLES_FLAGS";

void bequeathFlags(ArrayRef<std::string> Flags) {
  std::vector<std::string> Kept;
  for (size_t I = 0; I < Flags.size(); ++I)
    if (is_contained({"-MF", "-MT", "-MQ", "-MJ"}, Flags[I]))
      ++I;
    else if (StringRef Flag = Flags[I];
             Flag.starts_with("-Wp,") ||
             !(Flag.starts_with("-M") || Flag.starts_with("-W")))
      Kept.push_back(Flags[I]);
  ::setenv(FlagsVariable, join(Kept, "\n").c_str(), /*overwrite=*/1);
}

static std::unique_ptr<Module> compile(Module &M, StringRef Text) {
  ScratchFile Source("c"), Bitcode("bc");
  Source.write(Text);
  std::vector<std::string> Command{llvmProgram("clang")};
  SmallVector<StringRef> Flags;
  StringRef(::getenv(FlagsVariable)).split(Flags, '\n', -1, false);
  Command.insert(Command.end(), Flags.begin(), Flags.end());
  // DWARF 5 describes the functions that are only declared, for drafts.
  Command.insert(Command.end(),
                 {"-c", "-emit-llvm", "-O2", "-gdwarf-5", "-Xclang",
                  "-disable-llvm-passes", "-fno-stack-protector",
                  "-fno-jump-tables", "-Wno-everything", "-Qunused-arguments",
                  "-fno-caret-diagnostics", "-fno-show-column", "-include",
                  M.getSourceFileName(), Source.path(), "-o", Bitcode.path()});
  if (run(Command))
    fatal(M.getSourceFileName() + ": its contracts do not compile");
  auto File = check(MemoryBuffer::getFile(Bitcode.path()), Bitcode.path());
  return check(parseBitcodeFile(*File, M.getContext()), Bitcode.path());
}

static bool isHook(const GlobalValue &Global) {
  return Global.getName().starts_with(HookPrefix);
}

/// Leaves the hooks, optimised, with all that they call copied into them.
static void reduce(Module &Both, StringRef Unit) {
  StripDebugInfo(Both);
  Both.setModuleInlineAsm("");
  for (NamedMDNode &Named : make_early_inc_range(Both.named_metadata()))
    Named.eraseFromParent();
  removeFromUsedLists(Both, [](Constant *) { return true; });
  for (Function &F : Both)
    if (F.hasLocalLinkage()) {
      F.removeFnAttr(Attribute::NoInline);
      F.addFnAttr(Attribute::AlwaysInline);
    } else if (!isHook(F)) {
      F.deleteBody();
    }
  StringSet<> Statics;
  for (GlobalVariable &Variable : Both.globals())
    if (!Variable.hasLocalLinkage() || !Variable.isConstant()) {
      if (Variable.hasLocalLinkage())
        Statics.insert(Variable.getName());
      Variable.setInitializer(nullptr);
      Variable.setLinkage(GlobalValue::ExternalLinkage);
    }

  LLVMPassBuilderOptionsRef Options = LLVMCreatePassBuilderOptions();
  check(unwrap(LLVMRunPasses(wrap(&Both), "globaldce,default<O2>,globaldce",
                             nullptr, Options)),
        Unit);
  LLVMDisposePassBuilderOptions(Options);
  for (GlobalVariable &Variable : Both.globals())
    if (Statics.contains(Variable.getName()))
      fatal(Unit + ": a contract cannot use the static variable " +
            Variable.getName());

  // On x86 these are the same instruction, but only one can be an operand.
  for (Function &F : Both)
    for (Instruction &I : instructions(F))
      if (auto *Load = dyn_cast<LoadInst>(&I);
          Load && Load->getOrdering() == AtomicOrdering::Monotonic) {
        Load->setAtomic(AtomicOrdering::NotAtomic);
        Load->setVolatile(true);
      }
}

Hooks::Hooks(Module &M, const Contracts &All, ArrayRef<const Contract *> Needed)
    : M(M) {
  std::unique_ptr<Module> Both = compile(M, translate(All, Needed));
  for (const Function &F : *Both)
    if (F.isDeclaration() && !All.Functions.contains(F.getName()))
      Drafts[F.getName()] = draft(F);
  Frame =
      Both->getNamedValue(HookPrefix + std::string("frame"))->getValueType();
  reduce(*Both, M.getSourceFileName());
  if (Linker::linkModules(M, std::move(Both)))
    fatal(M.getSourceFileName() + ": cannot be joined with its contracts");
}

static Value *convert(IRBuilderBase &B, Value *V, Type *To) {
  if (V->getType()->isIntegerTy() && To->isIntegerTy())
    return B.CreateZExtOrTrunc(V, To);
  return B.CreateBitOrPointerCast(V, To);
}

CallInst *Hooks::call(IRBuilderBase &B, StringRef Name,
                      ArrayRef<Value *> Arguments) {
  FunctionCallee Callee = M.getFunction((HookPrefix + Name).str());
  if (!Callee) {
    SmallVector<Type *> Types;
    for (size_t N = 0; N < Arguments.size(); ++N)
      Types.push_back(Name == "callable" && N == 2 ? cast<Type>(B.getPtrTy())
                                                   : B.getInt64Ty());
    Callee = M.getOrInsertFunction(
        ("__lxfi_" + Name).str(),
        FunctionType::get(B.getVoidTy(), Types, /*isVarArg=*/false));
  }
  SmallVector<Value *> Converted;
  for (auto [V, To] : zip_equal(Arguments, Callee.getFunctionType()->params()))
    Converted.push_back(convert(B, V, To));
  return B.CreateCall(Callee, Converted);
}

void Hooks::call(IRBuilderBase &B, const Contract &C, bool Pre,
                 ArrayRef<Value *> Arguments, StringRef User) {
  Function *Hook = M.getFunction(hookName(C, Pre));
  SmallVector<Value *> Converted;
  for (auto [V, Parameter] : zip(Arguments, Hook->args()))
    if (Parameter.use_empty())
      Converted.push_back(PoisonValue::get(Parameter.getType()));
    else if (V && V->getType() == Parameter.getType())
      Converted.push_back(V);
  if (Converted.size() != Hook->arg_size() ||
      Arguments.size() != Hook->arg_size())
    fatal(C.At.place() + ": " + User + " in " + M.getSourceFileName() +
          " does not pass its arguments as this contract has them");
  B.CreateCall(Hook, Converted)->setAttributes(Hook->getAttributes());
}

void Hooks::finish() {
  for (Function &F : make_early_inc_range(M)) {
    if (!isHook(F))
      continue;
    for (User *Call : make_early_inc_range(F.users())) {
      InlineFunctionInfo Info;
      InlineFunction(cast<CallBase>(*Call), Info);
    }
    F.eraseFromParent();
  }
}

} // namespace cfi::isolate
