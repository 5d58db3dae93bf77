//===- Wrappers.cpp - The ways into a module that moves -------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Wrappers are IR, so the code generator forwards stack arguments and structs.
//
//===----------------------------------------------------------------------===//

#include "rewrite/Wrappers.h"

#include "security/rerand/rerand_format.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace cfi;

bool cfi::isCallee(const Use &U) {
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

StringRef cfi::wrapperObstacle(const Function &F) {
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

void cfi::wrap(Function &Body, StringRef Name) {
  if (!needsWrapper(Body))
    return;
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
