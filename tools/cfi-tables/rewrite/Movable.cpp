//===- Movable.cpp - Compile a unit of a module that moves ----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Every function body goes to the movable text section. A function that can be
// reached from outside the unit leaves its name, address and CFI prefix to a
// wrapper, so no pointer ever holds a movable address. Data stays fixed, and
// bodies are made to reach it through the GOT. rerand_format.h shows the
// result.
//
//===----------------------------------------------------------------------===//

#include "rewrite/Movable.h"

#include "rewrite/Wrappers.h"
#include "security/rerand/rerand_format.h"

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

/// Maps each global that the code generator would address relative to %rip to
/// an undefined name, which it must look up in the GOT. The assembler is told
/// that the two are the same. IR has no other way to say so of a static.
class GotNames final : public ValueMaterializer {
public:
  explicit GotNames(Module &M) : M(M) {}

  Value *materialize(Value *V) override {
    auto *Global = dyn_cast<GlobalValue>(V);
    if (!Global || !Global->isDSOLocal())
      return nullptr;
    if (!Global->hasName())
      Global->setName("anon");
    auto *Name = new GlobalVariable(M, Type::getInt8Ty(M.getContext()), false,
                                    GlobalValue::ExternalLinkage, nullptr,
                                    ".Lgot." + Twine(Replaced.size()));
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
  std::vector<GlobalValue *> Replaced;
};

} // namespace

static void refuse(const GlobalValue &Global, const Twine &Reason) {
  Global.getContext().emitError(Global.getParent()->getSourceFileName() + ": " +
                                Global.getName() +
                                " cannot be in a movable module: " + Reason);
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

static void detachFromFixedPart(Module &M, ArrayRef<Function *> Bodies) {
  GotNames Names(M);
  ValueToValueMapTy Map;
  ValueMapper Mapper(Map, RF_None, nullptr, &Names);
  for (Function *Body : Bodies) {
    for (Instruction &I : instructions(Body)) {
      for (Use &U : I.operands())
        if (isa<GlobalValue, ConstantExpr, ConstantAggregate>(U) &&
            !cfi::isCallee(U))
          U = Mapper.mapValue(*U);
      if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->isInlineAsm())
        moveSwitchTable(*Call);
    }
  }
  appendToCompilerUsed(M, Names.replaced());
}

std::vector<std::string> cfi::movableFlags() {
  // With -fno-plt, LLVM keeps a callee's GOT entry in a register or on the
  // stack, and calls through that unguarded.
  return {"-fPIC", "-mcmodel=small", "-fplt",
          "-D_SDT_ASM_PROBE_CONSTRAINT=\"Ws\"",
          "-D_SDT_ASM_PROBE_OPERAND=\"p\""};
}

void cfi::makeMovable(Module &M) {
  for (const GlobalIFunc &IFunc : M.ifuncs())
    refuse(IFunc, "its resolver would run before the text is mapped");

  std::vector<Function *> Bodies;
  for (Function &F : M) {
    if (F.isDeclarationForLinker())
      continue;
    F.removeDeadConstantUsers();
    if (StringRef Reason = obstacle(F); !Reason.empty())
      refuse(F, Reason);
    else
      Bodies.push_back(&F);
  }

  for (Function *Body : Bodies) {
    // Modules can import even a static symbol, so no body keeps its name.
    std::string Name = Body->getName().str();
    Body->setName(Name + RERAND_BODY_SUFFIX);
    wrap(*Body, Name);
    Body->setSection(RERAND_TEXT_SECTION);
  }
  detachFromFixedPart(M, Bodies);
}
