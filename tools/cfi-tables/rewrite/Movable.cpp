//===- Movable.cpp - Compile a unit of a module that moves ----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Every function body goes to the movable text section. A function that can be
// reached from outside the unit leaves its name, address and CFI prefix to a
// wrapper, so no pointer ever holds a movable address. Data moves too if its
// address goes nowhere; bodies are made to reach the rest through the GOT.
// rerand_format.h shows the result.
//
//===----------------------------------------------------------------------===//

#include "rewrite/Movable.h"

#include "rewrite/MovableData.h"
#include "rewrite/Wrappers.h"
#include "security/rerand/rerand_format.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Mangler.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace {

/// Maps each far global that the code generator would address relative to %rip
/// to an undefined name, which it must look up in the GOT. The assembler is
/// told that the two are the same. IR has no other way to say so of a static.
class GotNames final : public ValueMaterializer {
public:
  using Predicate = bool (*)(const GlobalValue &);

  explicit GotNames(Module &M) : M(M) {}

  /// Sends the functions' uses of the globals that are \p Far through the GOT.
  void redirect(ArrayRef<Function *> Functions, Predicate Far);

  Value *materialize(Value *V) override {
    auto *Global = dyn_cast<GlobalValue>(V);
    if (!Global || !Global->isDSOLocal() || !IsFar(*Global))
      return nullptr;
    // The assembler cannot give an undefined symbol a second name.
    if (Global->isDeclarationForLinker()) {
      Global->setVisibility(GlobalValue::DefaultVisibility);
      Global->setDSOLocal(false);
      return nullptr;
    }
    if (!Global->hasName())
      Global->setName("anon");
    auto *Name = new GlobalVariable(
        M, Type::getInt8Ty(M.getContext()), false, GlobalValue::ExternalLinkage,
        nullptr, cfi::GotAliasPrefix + Twine(Replaced.size()));
    SmallString<64> Symbol;
    Mangler().getNameWithPrefix(Symbol, Global, false);
    M.appendModuleInlineAsm(
        formatv(".set {0}, \"{1}\"", Name->getName(), Symbol).str());
    Replaced.push_back(Global);
    return Name;
  }

  /// The globals that only assembly may now refer to.
  ArrayRef<GlobalValue *> replaced() const { return Replaced; }

private:
  Module &M;
  Predicate IsFar = nullptr;
  std::vector<GlobalValue *> Replaced;
};

} // namespace

void GotNames::redirect(ArrayRef<Function *> Functions, Predicate Far) {
  IsFar = Far;
  ValueToValueMapTy Map;
  ValueMapper Mapper(Map, RF_None, nullptr, this);
  for (Function *F : Functions)
    for (Instruction &I : instructions(F))
      for (Use &U : I.operands())
        if (isa<GlobalValue, ConstantExpr, ConstantAggregate>(U) &&
            !cfi::isCallee(U))
          U = Mapper.mapValue(*U);
}

/// Why \p F cannot move, or nothing.
static StringRef obstacle(const Function &F) {
  if (F.hasSection())
    return "it names its own section";
  return cfi::wrapperObstacle(F);
}

/// A switch table holds distances to the text, so the two must move together.
static void moveSwitchTable(CallBase &Call) {
  constexpr StringRef Fixed = ".rodata.cfi_jumps";
  auto *Asm = cast<InlineAsm>(Call.getCalledOperand());
  std::string Text = Asm->getAsmString();
  size_t At = Text.find(Fixed);
  if (At == std::string::npos)
    return;
  Text.replace(At, Fixed.size(), RERAND_RODATA_SECTION);
  Call.setCalledOperand(InlineAsm::get(
      Asm->getFunctionType(), Text, Asm->getConstraintString(),
      Asm->hasSideEffects(), Asm->isAlignStack(), Asm->getDialect()));
}

static void detach(Module &M, ArrayRef<Function *> Movable,
                   ArrayRef<Function *> Fixed) {
  GotNames Names(M);
  Names.redirect(Movable, [](const GlobalValue &Global) {
    return !is_contained({RERAND_RODATA_SECTION, RERAND_DATA_SECTION},
                         Global.getSection());
  });
  // The link relaxes those that turn out to be in the fixed part after all.
  Names.redirect(Fixed, [](const GlobalValue &Global) {
    return Global.isDeclaration() || Global.hasSection() ||
           isa<GlobalIFunc>(Global);
  });
  appendToCompilerUsed(M, Names.replaced());

  for (Function *Body : Movable)
    for (Instruction &I : instructions(Body))
      if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->isInlineAsm())
        moveSwitchTable(*Call);
}

static std::vector<Function *> definitions(Module &M) {
  std::vector<Function *> All;
  for (Function &F : M)
    if (!F.isDeclarationForLinker())
      All.push_back(&F);
  return All;
}

/// Calls \p Visit for each of \p F's direct calls within the unit.
static void forEachCall(Function &F,
                        function_ref<void(CallBase &, Function &)> Visit) {
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I))
      if (auto *Callee = dyn_cast<Function>(Call->getCalledOperand());
          Callee && !Callee->isDeclarationForLinker())
        Visit(*Call, *Callee);
}

static SetVector<Function *> chooseFixed(Module &M) {
  // The kernel's linker runs resolvers before the text is mapped.
  SetVector<Function *> Fixed;
  for (GlobalIFunc &IFunc : M.ifuncs())
    Fixed.insert(IFunc.getResolverFunction());
  for (size_t N = 0; N < Fixed.size(); ++N)
    forEachCall(*Fixed[N],
                [&](CallBase &, Function &Callee) { Fixed.insert(&Callee); });

  for (Function *F : definitions(M)) {
    F->removeDeadConstantUsers();
    if (cfi::isJumpThunk(*F))
      Fixed.insert(F);
    if (StringRef Reason = obstacle(*F); !Reason.empty() && Fixed.insert(F))
      errs() << M.getSourceFileName() << ": warning: " << F->getName()
             << " stays in the fixed part: " << Reason << "\n";
  }

  // An alias takes its function's address, and so leads to a wrapper.
  DenseMap<Function *, GlobalAlias *> Entries;
  for (Function *F : Fixed)
    forEachCall(*F, [&](CallBase &Call, Function &Callee) {
      if (Fixed.contains(&Callee))
        return;
      GlobalAlias *&Entry = Entries[&Callee];
      if (!Entry)
        Entry = GlobalAlias::create(GlobalValue::InternalLinkage,
                                    Callee.getName() + ".wrapper", &Callee);
      Call.setCalledOperand(Entry);
    });
  return Fixed;
}

std::vector<std::string> cfi::movableFlags() {
  // With -fno-plt, LLVM keeps a callee's GOT entry in a register or on the
  // stack, and calls through that unguarded.
  return {"-fPIC", "-mcmodel=small", "-fplt",
          "-D_SDT_ASM_PROBE_CONSTRAINT=\"Ws\"",
          "-D_SDT_ASM_PROBE_OPERAND=\"p\""};
}

void cfi::makeMovable(Module &M, bool BorrowsStacks, unsigned Release) {
  // Clang names a function's static after both, which may give a body's name.
  for (GlobalVariable &Variable : M.globals())
    if (Variable.hasLocalLinkage() &&
        Variable.getName().ends_with(RERAND_BODY_SUFFIX))
      Variable.setName(Variable.getName() + ".static");
  prepareForWrappers(M);
  SetVector<Function *> Fixed = chooseFixed(M);
  std::vector<Function *> Bodies = definitions(M);
  erase_if(Bodies, [&](Function *F) { return Fixed.contains(F); });

  for (Function *Body : Bodies) {
    // Modules can import even a static symbol, so no body keeps its name.
    std::string Name = Body->getName().str();
    Body->setName(Name + RERAND_BODY_SUFFIX);
    wrap(*Body, Name, BorrowsStacks, Release);
    Body->setSection(RERAND_TEXT_SECTION);
  }
  moveData(M);
  detach(M, Bodies, Fixed.getArrayRef());
  // The link knows a movable unit by this section, even if it is empty.
  M.appendModuleInlineAsm(".pushsection " RERAND_TEXT_SECTION
                          ",\"ax\",@progbits\n.popsection");
}

void cfi::makePinned(Module &M) { detach(M, {}, definitions(M)); }
