//===- Movable.cpp - Compile a unit of a module that moves ----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Every function body goes to the movable text section. A function that can be
// reached from outside the unit leaves its name, address and CFI prefix to a
// wrapper, so no pointer ever holds a movable address. Data stays fixed, and
// bodies are made to reach it through the GOT. rerand_format.h shows the
// result.
//
// Wrappers are IR, so the code generator forwards stack arguments and structs.
//
//===----------------------------------------------------------------------===//

#include "rewrite/Movable.h"

#include "security/rerand/rerand_format.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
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

static bool isCallee(const Use &U) {
  const auto *Call = dyn_cast<CallBase>(U.getUser());
  return Call && Call->isCallee(&U);
}

static bool takesAddress(const Use &U) {
  return !isCallee(U) && !isa<BlockAddress>(U.getUser());
}

static bool needsWrapper(const Function &F) {
  return !F.hasLocalLinkage() || F.hasPrefixData() ||
         any_of(F.uses(), takesAddress);
}

/// Why \p F cannot move, or nothing.
static StringRef obstacle(const Function &F) {
  if (F.hasSection())
    return "it names its own section";
  if (!needsWrapper(F))
    return "";
  if (F.isVarArg())
    return "a wrapper cannot forward variable arguments";
  if (F.hasFnAttribute(Attribute::Naked) ||
      F.getAttributes().hasAttrSomewhere(Attribute::Nest) ||
      !is_contained({CallingConv::C, CallingConv::Fast}, F.getCallingConv()))
    return "a wrapper cannot forward its calling convention";
  return "";
}

static Constant *image(Module &M) {
  auto *Image = cast<GlobalVariable>(M.getOrInsertGlobal(
      RERAND_IMAGE_SYMBOL, Type::getInt8Ty(M.getContext())));
  Image->setVisibility(GlobalValue::HiddenVisibility);
  return Image;
}

/// Makes the jump to \p Body in the mapping whose slot is in %r10. Whatever
/// %r10 holds, the displacement comes from read-only memory.
static Function *createEnter(Function &Body, const Twine &Name) {
  static_assert(offsetof(rerand_image, ri_displacement) == 0);
  Module &M = *Body.getParent();
  IRBuilder<> B(M.getContext());
  Function *Enter = Function::Create(FunctionType::get(B.getVoidTy(), false),
                                     GlobalValue::InternalLinkage, Name, M);
  Enter->setSection(RERAND_ENTER_SECTION);
  for (auto Kind : {Attribute::Naked, Attribute::NoInline, Attribute::NoUnwind})
    Enter->addFnAttr(Kind);

  std::string Text = "andl $$" + utostr(RERAND_SLOTS - 1) +
                     ", %r10d\n"
                     "leaq ${0:c}(%rip), %r11\n"
                     "movq (%r11,%r10,8), %r10\n"
                     "leaq ${1:c}(%rip), %r11\n"
                     "addq %r10, %r11\n"
                     "jmpq *%r11";
  auto *Type =
      FunctionType::get(B.getVoidTy(), {B.getPtrTy(), B.getPtrTy()}, false);
  B.SetInsertPoint(BasicBlock::Create(M.getContext(), "", Enter));
  B.CreateCall(InlineAsm::get(Type, Text, "i,i", true), {image(M), &Body});
  B.CreateUnreachable();
  return Enter;
}

/// Calls the kernel, which keeps the argument and result registers intact.
static Value *callKernel(IRBuilder<> &B, StringRef Name, Type *Result,
                         ArrayRef<Value *> Arguments) {
  auto Types = map_to_vector(Arguments, [](Value *V) { return V->getType(); });
  FunctionCallee Callee = B.GetInsertBlock()->getModule()->getOrInsertFunction(
      Name, FunctionType::get(Result, Types, false));
  cast<Function>(Callee.getCallee())->setCallingConv(CallingConv::PreserveMost);
  CallInst *Call = B.CreateCall(Callee, Arguments);
  Call->setCallingConv(CallingConv::PreserveMost);
  return Call;
}

static void defineWrapper(Function &Wrapper, Function &Body) {
  Module &M = *Body.getParent();
  LLVMContext &Context = M.getContext();
  IRBuilder<> B(BasicBlock::Create(Context, "", &Wrapper));
  Value *Slot = callKernel(B, "rerand_enter", B.getInt64Ty(), {image(M)});

  SmallVector<Value *> Arguments(make_pointer_range(Wrapper.args()));
  Arguments.push_back(Slot);
  auto Types = map_to_vector(Arguments, [](Value *V) { return V->getType(); });
  CallInst *Call =
      B.CreateCall(FunctionType::get(Body.getReturnType(), Types, false),
                   createEnter(Body, Wrapper.getName() + ".enter"), Arguments);
  Call->setCallingConv(Body.getCallingConv());
  Call->setAttributes(Body.getAttributes().removeFnAttributes(Context));
  Call->addParamAttr(Body.arg_size(), Attribute::Nest);

  callKernel(B, "rerand_leave", B.getVoidTy(), {image(M), Slot});
  if (Call->getType()->isVoidTy())
    B.CreateRetVoid();
  else
    B.CreateRet(Call);
}

/// Gives \p Body's identity to a new wrapper, and leaves it its direct calls.
static void wrap(Function &Body, StringRef Name) {
  Function *Wrapper = Function::Create(
      Body.getFunctionType(), Body.getLinkage(), Name, Body.getParent());
  Wrapper->copyAttributesFrom(&Body);
  for (auto Kind : {Attribute::Memory, Attribute::StackProtect,
                    Attribute::StackProtectReq, Attribute::StackProtectStrong})
    Wrapper->removeFnAttr(Kind);
  Body.setPrefixData(nullptr);

  // Another unit may override a weak function, for this unit's calls too.
  bool Weak = Body.isWeakForLinker();
  Body.replaceUsesWithIf(Wrapper, [&](const Use &U) {
    return takesAddress(U) || (Weak && isCallee(U));
  });

  // The link sends other units' calls straight to a body that is global.
  if (Weak)
    Body.setLinkage(GlobalValue::InternalLinkage);
  else if (!Body.hasLocalLinkage())
    Body.setVisibility(GlobalValue::HiddenVisibility);
  defineWrapper(*Wrapper, Body);
}

/// A switch table holds distances to the text, so the two must move together.
static void moveSwitchTable(CallBase &Call) {
  constexpr StringRef Fixed = ".rodata.cfi_jumps";
  auto *Asm = cast<InlineAsm>(Call.getCalledOperand());
  std::string Text = Asm->getAsmString();
  size_t At = Text.find(Fixed);
  if (At == std::string::npos)
    return;
  Text.replace(At, Fixed.size(), RERAND_JUMPS_SECTION);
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
            !isCallee(U))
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
    if (needsWrapper(*Body))
      wrap(*Body, Name);
    Body->setSection(RERAND_TEXT_SECTION);
  }
  detachFromFixedPart(M, Bodies);
}
