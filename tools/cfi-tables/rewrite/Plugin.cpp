//===- Plugin.cpp - The two passes that clang runs for us -----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Facts are taken before the first optimisation, which would erase the
// identity of fields. Guards go in after the last, which they would hinder.
// With --unguarded, the only facts are the types at the ends of interpositions.

#include "facts/Extract.h"
#include "facts/Rules.h"
#include "isolate/Isolate.h"
#include "rewrite/Inline.h"
#include "rewrite/Movable.h"
#include "rewrite/Retpoline.h"
#include "rewrite/Rewrite.h"
#include "support/Options.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/PassPlugin.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace cfi {
namespace {

struct Compilation {
  Options O = Options::inherited();
  Rules R = Rules::read(O.RuleFiles);
  Facts Out;
  std::vector<WeakTrackingVH> Globals;
  DenseSet<uint32_t> Lent;

  void first(Module &M);
  void last(Module &M);
};

struct Step : PassInfoMixin<Step> {
  std::shared_ptr<Compilation> State;
  void (Compilation::*Method)(Module &);

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    (*State.*Method)(M);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

} // namespace

/// kCFI was asked for only to learn C types; none of it may reach the object.
static void dropKCFI(Module &M) {
  for (llvm::Function &F : M)
    F.eraseMetadata(LLVMContext::MD_kcfi_type);
  if (NamedMDNode *Flags = M.getModuleFlagsMetadata()) {
    SmallVector<MDNode *> All(Flags->operands());
    Flags->clearOperands();
    for (MDNode *Flag : All)
      if (!cast<MDString>(Flag->getOperand(1))->getString().starts_with("kcfi"))
        Flags->addOperand(Flag);
  }
  std::string Kept;
  for (StringRef Line : split(M.getModuleInlineAsm(), '\n'))
    if (!Line.contains("__kcfi_typeid_"))
      Kept += (Line + "\n").str();
  M.setModuleInlineAsm(Kept);
}

void Compilation::first(Module &M) {
  if (O.Kind != CFI_IMAGE_PROGRAM)
    interpose(M, R);
  if (!O.Contracts.empty())
    isolate::preserve(M, O.Contracts);
  if (O.ChecksCalls)
    Out = extractFacts(M, R, O.Kind == CFI_IMAGE_PROGRAM);
  describeInterpositions(M, R, Out);
  if (!O.ChecksCalls)
    return;

  StringMap<GlobalValue *> BySymbol;
  for (GlobalValue &Global : M.global_values())
    BySymbol[symbolOf(Global)] = &Global;
  for (const Function &F : Out.Functions)
    Globals.emplace_back(
        F.Signature || F.Flags & (Function::Tentative | Function::Variable)
            ? nullptr
            : BySymbol.lookup(Out.text(F.Symbol)));
  dropKCFI(M);
  if (!O.Contracts.empty())
    isolate::prepare(M, Out, R, O.Contracts);
  if (O.DropDebugInfo)
    StripDebugInfo(M);

  if (!O.Offer && O.Offers.empty())
    return;
  Loan Ours(M, R, Out, /*SharesStatics=*/O.Kind == CFI_IMAGE_KERNEL);
  if (O.Offer)
    return Ours.isolate();
  Ours.secure();
  Lent = std::move(Ours.Sites);
  borrow(M, O.Offers);
}

void Compilation::last(Module &M) {
  if (!O.Contracts.empty())
    isolate::rewrite(M, O.Contracts);
  else if (R.WriterSets)
    isolate::checkKernelCalls(M, Out, R, O.Kind != CFI_IMAGE_MODULE);
  if (O.ChecksCalls)
    guardCalls(M, Out, std::move(Lent));
  if (O.Offer)
    return;
  // The code generator's own tables would stay behind when the code moved.
  if (O.ChecksCalls || O.Movable)
    guardJumps(M, O.Retpoline);
  if (O.ChecksCalls)
    markTargets(M, Out, Globals);
  Out.prune();
  M.appendModuleInlineAsm(Out.assembly() + ".set " + UnitSymbol + Out.unit() +
                          ", 0");
  if (O.Retpoline && (O.ChecksCalls || O.loadsAnywhere()))
    M.appendModuleInlineAsm(
        formatv(".weak {0}\n.hidden {0}\n.set {0}, 1", RetpolineSymbol).str());
  if (O.Movable)
    makeMovable(M, !O.WrappersOnly, R.Version.getMajor());
  else if (O.Pinned)
    makePinned(M);
  if (O.Returns || O.Movable)
    guardReturns(M, Out, O);
}

static void registerPasses(PassBuilder &Builder) {
  auto State = std::make_shared<Compilation>();
  Builder.registerPipelineStartEPCallback(
      [=](ModulePassManager &Passes, OptimizationLevel) {
        Passes.addPass(Step{{}, State, &Compilation::first});
      });
  Builder.registerOptimizerLastEPCallback(
      [=](ModulePassManager &Passes, OptimizationLevel) {
        Passes.addPass(Step{{}, State, &Compilation::last});
      });
}

} // namespace cfi

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "cfi-tables", LLVM_VERSION_STRING,
          cfi::registerPasses};
}
