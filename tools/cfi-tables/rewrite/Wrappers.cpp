//===- Wrappers.cpp - The ways into a module that moves -------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A wrapper counts its call into the current mapping, borrows a stack, copies
// the arguments that are in memory, and calls the body. It is written in
// assembly, in the three registers that hold no argument, because every
// instruction here is paid on each call. docs/wrappers.md has the listing, and
// tests/model the protocol.
//
// No signature says how many variable arguments there are, so a variadic
// function is split into a va_start and the rest, which takes a va_list.
//
//===----------------------------------------------------------------------===//

#include "rewrite/Wrappers.h"

#include "security/compat.h"
#include "security/rerand/rerand_format.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace cfi;

/// Names the rest of a variadic function, and is an attribute of it. Clang
/// names a local static "function.variable", so this must be no identifier.
constexpr StringRef RestSuffix = ".0va";
constexpr StringRef JumpThunk = "longjmp.0fixed";
constexpr uint64_t Word = 8, StackAlignment = 16;

// Each piece of a wrapper has its rare paths apart, to follow the return.
// The frame holds the slot's counter at -8, and td_kstack as it was at -16.

constexpr StringLiteral Enter = R"(
  pushq %rbp
  movq %rsp, %rbp
1:
  movq @COUNTER, %r10
  lock incq %gs:(%r10)
  cmpq @COUNTER, %r10
  jne 6f
  pushq %r10
)";

constexpr StringLiteral EnterAside = R"(
6:
  incq %gs:@LEFT(%r10)
  jmp 1b
)";

// The first branch finds a module that is not moving, or an NMI's stack. The
// second finds a stack that is borrowed or of another size, and else leaves 0.
// td_kstack changes before %rsp does, and is restored after it, so a handler
// that interrupts either step stays where it is.
constexpr StringLiteral Borrow = R"(
  movq %gs:0, %r11
  movq @KSTACK(%r11), %rax
  pushq %rax
  subq %rsp, %rax
  addq @SIZE, %rax
  jnc 3f
  addq %rsp, %rax
  subq @BASE(%r11), %rax
  jnz 3f
  xchgq %rax, %gs:@HEAD
  testq %rax, %rax
  jz 7f
2:
  movq %rax, @KSTACK(%r11)
  addq @TOP, %rax
  movq %rax, %rsp
)";

// The kernel's two functions keep every register but %r11 and a result.
constexpr StringLiteral BorrowAside = R"(
7:
  pushq %rdi
  pushq %r11
  leaq ${0:c}(%rip), %rdi
  callq __rerand_borrow@PLT
  popq %r11
  popq %rdi
  testq %rax, %rax
  jnz 2b
3:
)";

// Whatever %r10 holds, the displacement comes from read-only memory.
constexpr StringLiteral CallBody = R"(
  andl $$@MASK, %r10d
  movq @TABLE, %rax
  leaq ${1:c}(%rip), %r11
  addq (%rax,%r10), %r11
  callq *%r11
)";

constexpr StringLiteral GiveBack = R"(
  movq %gs:0, %r11
  movq @KSTACK(%r11), %rcx
8:
  leaq -16(%rbp), %rsp
  popq @KSTACK(%r11)
  xchgq %rcx, %gs:@HEAD
  jrcxz 4f
  pushq %rdi
  movq %rcx, %rdi
  callq __rerand_give_back@PLT
  popq %rdi
4:
)";

// After a call that stayed. A longjmp into an interrupt handler, or to a setjmp
// in assembly, may have left a deeper call's stack. That is not so for a call
// that is off the thread's own stack: an NMI in cpu_switch() sees a thread that
// may be running elsewhere. Low halves give that stack's size, and no borrowed
// stack is within 4 GB of an NMI's.
constexpr StringLiteral Stayed = R"(
  movq %gs:0, %r11
  movq @KSTACK(%r11), %rcx
  cmpq -16(%rbp), %rcx
  je 4b
  movl @BASE(%r11), %r8d
  subl -16(%rbp), %r8d
  movq %rbp, %r9
  subq -16(%rbp), %r9
  cmpq %r8, %r9
  jae 4b
  jmp 8b
)";

constexpr StringLiteral Leave = R"(
  movq -8(%rbp), %rcx
  incq %gs:@LEFT(%rcx)
  leave
  retq
)";

static std::string substitute(std::string Text, unsigned Release) {
  auto InImage = [](size_t At) { return "${0:c}+" + utostr(At) + "(%rip)"; };
  const std::pair<StringRef, std::string> Values[] = {
      {"@COUNTER", InImage(offsetof(rerand_image, ri_counter))},
      {"@SIZE", InImage(offsetof(rerand_image, ri_stack_size))},
      {"@TOP", InImage(offsetof(rerand_image, ri_stack_top))},
      {"@LEFT", utostr(offsetof(rerand_counts, rn_left))},
      {"@MASK", utostr(RERAND_TABLE_MASK)},
      {"@TABLE", InImage(offsetof(rerand_image, ri_table))},
      {"@KSTACK", utostr(COMPAT_TD_KSTACK(Release))},
      {"@BASE", utostr(COMPAT_TD_STACK_BASE(Release))},
      {"@HEAD", utostr(RERAND_PC_STACK)}};
  for (const auto &[Name, Value] : Values)
    for (size_t At; (At = Text.find(Name)) != std::string::npos;)
      Text.replace(At, Name.size(), Value);
  return Text;
}

/// The size and alignment of \p F's arguments in memory. The size is exact for
/// integers, pointers and structs, and otherwise errs by copying too much.
static std::pair<uint64_t, uint64_t> memoryArguments(const Function &F) {
  constexpr uint64_t Registers = 6, HomeWords = 4;
  if (F.getCallingConv() == CallingConv::Win64)
    return {Word * std::max<uint64_t>(F.arg_size(), HomeWords), StackAlignment};

  const DataLayout &Layout = F.getParent()->getDataLayout();
  uint64_t Used = 0, Size = 0, Strictest = StackAlignment;
  for (const Argument &A : F.args()) {
    Type *T = A.hasByValAttr() ? A.getParamByValType() : A.getType();
    uint64_t Words = divideCeil(Layout.getTypeAllocSize(T), Word);
    uint64_t Alignment = Layout.getABITypeAlign(T).value();
    if (A.hasByValAttr())
      Alignment = A.getParamAlign().value_or(Align(Alignment)).value();
    else if ((Used += Words) <= Registers && Words == 1)
      continue;
    Size = alignTo(Size, Alignment) + Words * Word;
    Strictest = std::max(Strictest, Alignment);
  }
  return {Size, Strictest};
}

static std::string copyArguments(const Function &F) {
  constexpr uint64_t MostUnrolled = 8;
  auto [Size, Alignment] = memoryArguments(F);
  std::string Text;
  if (Alignment > StackAlignment)
    Text += "andq $$-" + utostr(Alignment) + ", %rsp\n";
  for (uint64_t At = Size; At % Alignment; At += Word)
    Text += "pushq $$0\n";
  if (Size > MostUnrolled * Word)
    return Text + "movl $$" + utostr(Size / Word) +
           ", %eax\n5:\npushq 8(%rbp,%rax,8)\ndecl %eax\njnz 5b\n";
  for (uint64_t At = Size; At; At -= Word)
    Text += "pushq " + utostr(Word + At) + "(%rbp)\n";
  return Text;
}

static Constant *image(Module &M) {
  auto *Image = cast<GlobalVariable>(M.getOrInsertGlobal(
      RERAND_IMAGE_SYMBOL, Type::getInt8Ty(M.getContext())));
  Image->setVisibility(GlobalValue::HiddenVisibility);
  return Image;
}

static void defineWrapper(Function &Wrapper, Function &Body, bool Borrows,
                          unsigned Release) {
  std::string Call = copyArguments(Body) + CallBody.str(), Text;
  if (Borrows)
    Text = (Enter + Borrow + Call + GiveBack + Leave + EnterAside +
            BorrowAside + Call + Stayed)
               .str();
  else
    Text = (Enter + "pushq %r10\n" + Call + Leave + EnterAside).str();
  Wrapper.setSection(RERAND_ENTER_SECTION);
  Wrapper.removeFnAttr(Attribute::AlwaysInline);
  for (auto Kind : {Attribute::Naked, Attribute::NoInline})
    Wrapper.addFnAttr(Kind);

  IRBuilder<> B(BasicBlock::Create(Body.getContext(), "", &Wrapper));
  auto *Type =
      FunctionType::get(B.getVoidTy(), {B.getPtrTy(), B.getPtrTy()}, false);
  B.CreateCall(InlineAsm::get(Type, substitute(Text, Release), "i,i", true),
               {image(*Body.getParent()), &Body});
  B.CreateUnreachable();
}

/// Defines the variadic \p F as a call to \p Rest with a va_list.
static void defineVaStart(Function &F, Function &Rest) {
  constexpr unsigned ListWords = 3;
  IRBuilder<> B(BasicBlock::Create(F.getContext(), "", &F));
  Value *List = B.CreateAlloca(ArrayType::get(B.getPtrTy(), ListWords));
  B.CreateIntrinsic(Intrinsic::vastart, {B.getPtrTy()}, {List});
  SmallVector<Value *> Arguments(make_pointer_range(F.args()));
  Arguments.push_back(List);
  CallInst *Call = B.CreateCall(&Rest, Arguments);
  Call->setCallingConv(Rest.getCallingConv());
  Call->setAttributes(Rest.getAttributes().removeFnAttributes(F.getContext()));
  if (Call->getType()->isVoidTy())
    B.CreateRetVoid();
  else
    B.CreateRet(Call);
}

static void splitVariadic(Function &F) {
  SmallVector<VAStartInst *> Starts;
  for (Instruction &I : instructions(F))
    if (auto *Start = dyn_cast<VAStartInst>(&I))
      Starts.push_back(Start);
  if (Starts.empty())
    return;

  Type *Pointer = PointerType::getUnqual(F.getContext());
  SmallVector<Type *> Types(F.getFunctionType()->params());
  Types.push_back(Pointer);
  Function *Rest =
      Function::Create(FunctionType::get(F.getReturnType(), Types, false),
                       GlobalValue::InternalLinkage, F.getName() + RestSuffix);
  F.getParent()->getFunctionList().insert(F.getIterator(), Rest);
  Rest->setCallingConv(F.getCallingConv());
  Rest->setAttributes(F.getAttributes());
  Rest->addFnAttr(RestSuffix);
  Rest->setSection(F.getSection());
  Rest->setSubprogram(F.getSubprogram());
  F.setSubprogram(nullptr);

  Rest->splice(Rest->end(), &F);
  F.replaceUsesWithIf(
      Rest, [](const Use &U) { return isa<BlockAddress>(U.getUser()); });
  for (auto [Old, New] : zip(F.args(), Rest->args()))
    Old.replaceAllUsesWith(&New);
  for (VAStartInst *Start : Starts) {
    IRBuilder<>(Start).CreateIntrinsic(
        Intrinsic::vacopy, {Pointer},
        {Start->getArgList(), Rest->getArg(F.arg_size())});
    Start->eraseFromParent();
  }
  defineVaStart(F, *Rest);
}

/// Calls a function of the kernel's just before \p Call, with its argument.
static Value *askKernel(CallInst &Call, StringRef Name, Type *Result) {
  Value *Argument = Call.getArgOperand(0);
  return IRBuilder<>(&Call).CreateCall(
      Call.getModule()->getOrInsertFunction(Name, Result, Argument->getType()),
      Argument);
}

/// Makes \p Call, to longjmp, from the fixed part: once the kernel has counted
/// the skipped calls out, the caller's mapping may go at any moment.
static void jumpFromFixedPart(CallInst &Call) {
  Module &M = *Call.getModule();
  Function *Thunk = M.getFunction(JumpThunk);
  if (!Thunk) {
    Thunk = Function::Create(Call.getFunctionType(),
                             GlobalValue::InternalLinkage, JumpThunk, M);
    for (Attribute A : Call.getFunction()->getAttributes().getFnAttrs())
      if (A.isStringAttribute())
        Thunk->addFnAttr(A);
    for (auto Kind : {Attribute::NoInline, Attribute::NoRedZone,
                      Attribute::NoReturn, Attribute::NoUnwind})
      Thunk->addFnAttr(Kind);
    IRBuilder<> B(BasicBlock::Create(M.getContext(), "", Thunk));
    SmallVector<Value *> Arguments(make_pointer_range(Thunk->args()));
    CallInst *Jump = B.CreateCall(Call.getFunctionType(),
                                  Call.getCalledOperand(), Arguments);
    B.CreateUnreachable();
    askKernel(*Jump, "rerand_longjmp", B.getVoidTy());
  }
  Call.setCalledOperand(Thunk);
}

/// A longjmp to \p Call, a setjmp, may have left a borrowed stack behind.
static void reportLanding(CallInst &Call) {
  IRBuilder<> B(Call.getNextNode());
  B.CreateCall(Call.getModule()->getOrInsertFunction(
                   "rerand_setjmp_returned", B.getVoidTy(), Call.getType()),
               &Call);
}

static void untieFromFrames(Function &F) {
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    auto *Call = dyn_cast<CallInst>(&I);
    if (!Call || Call->arg_empty())
      continue;
    if (Call->getIntrinsicID() == Intrinsic::returnaddress) {
      Call->replaceAllUsesWith(
          askKernel(*Call, "rerand_caller", Call->getType()));
      Call->eraseFromParent();
    } else if (Call->getCalledOperand()->getName() == "longjmp") {
      jumpFromFixedPart(*Call);
    } else if (Call->getCalledOperand()->getName() == "setjmp" &&
               Call->getType()->isIntegerTy()) {
      reportLanding(*Call);
    }
  }
}

bool cfi::isCallee(const Use &U) {
  const auto *Call = dyn_cast<CallBase>(U.getUser());
  return Call && Call->isCallee(&U);
}

static bool takesAddress(const Use &U) {
  return !isCallee(U) && !isa<BlockAddress>(U.getUser());
}

static bool needsWrapper(const Function &F) {
  return !F.hasLocalLinkage() || F.hasPrefixData() ||
         F.hasFnAttribute(RestSuffix) || any_of(F.uses(), takesAddress);
}

bool cfi::isJumpThunk(const Function &F) { return F.getName() == JumpThunk; }

void cfi::prepareForWrappers(Module &M) {
  for (Function &F : M) {
    if (F.isDeclarationForLinker() || isJumpThunk(F))
      continue;
    untieFromFrames(F);
    if (F.isVarArg())
      splitVariadic(F);
  }
}

StringRef cfi::wrapperObstacle(const Function &F) {
  if (F.hasFnAttribute(Attribute::Naked))
    return "it is naked";
  if (F.hasFnAttribute("no_caller_saved_registers") ||
      F.getAttributes().hasAttrSomewhere(Attribute::Nest) ||
      !is_contained({CallingConv::C, CallingConv::Fast, CallingConv::Win64,
                     CallingConv::X86_64_SysV},
                    F.getCallingConv()))
    return "its calling convention leaves a wrapper no registers";
  if (any_of(F, [](auto &Block) { return Block.getTerminatingMustTailCall(); }))
    return "it must make a tail call";
  return "";
}

void cfi::wrap(Function &Body, StringRef Name, bool BorrowsStack,
               unsigned Release) {
  if (!needsWrapper(Body))
    return;
  Module &M = *Body.getParent();
  Function *Wrapper =
      Function::Create(Body.getFunctionType(), Body.getLinkage(), Name, M);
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

  if (Function *Rest = M.getFunction((Name + RestSuffix).str()))
    defineVaStart(*Wrapper, *Rest);
  else
    defineWrapper(*Wrapper, Body, BorrowsStack, Release);
}
