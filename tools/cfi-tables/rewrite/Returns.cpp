//===- Returns.cpp - Markers and return checks in compiled code -----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// A check must follow the epilogue, and a marker the very call instruction, so
// neither can be written in bitcode. They go in as the object is written: this
// streamer takes the place of LLVM's, and sees inline assembly too. The
// encryption of return addresses in movable code goes in here for the same
// reason.

#include "facts/Extract.h"
#include "rewrite/AsmListing.h"
#include "rewrite/Retpoline.h"
#include "rewrite/ReturnForms.h"
#include "rewrite/Rewrite.h"
#include "security/rerand/rerand_format.h"
#include "support/Host.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCELFStreamer.h"
#include "llvm/MC/MCExpr.h"
#include "llvm/MC/MCInstBuilder.h"
#include "llvm/MC/MCObjectWriter.h"
#include "llvm/MC/MCSectionELF.h"
#include "llvm/MC/TargetRegistry.h"

using namespace llvm;

namespace cfi {
namespace {

struct Routine {
  Node Label;
  ReturnForm Form = ReturnForm::Plain;
  bool Compiled = false, Returns = true, Keyed = false;
  /// In a wrapper, the label of the body that it calls.
  Node Body = 0;
};

/// By symbol. LLVM makes a streamer through a plain function, with no context.
StringMap<Routine> Routines;
bool Checked, Retpolines;

/// The code generator calls this first of all, in a function that asks it to.
constexpr StringRef EntryHook = "__fentry__";

class Guard : public MCELFStreamer {
public:
  using MCELFStreamer::MCELFStreamer;

  void emitRawComment(const Twine &Text, bool) override {
    const MCAsmInfo &Info = *getContext().getAsmInfo();
    if (std::string Said = Text.str(); Said == Info.getInlineAsmStart())
      Inline = true;
    else if (Said == Info.getInlineAsmEnd())
      Inline = false;
  }
  void emitLabel(MCSymbol *Symbol, SMLoc Loc) override;
  void emitAssignment(MCSymbol *Symbol, const MCExpr *Value) override;
  void emitInstruction(const MCInst &Inst, const MCSubtargetInfo &STI) override;

private:
  bool byHand() const { return (Inline && !Current.Body) || !Current.Compiled; }
  /// LLVM does not install the header that numbers them.
  unsigned opcode(StringRef Name) const {
    unsigned Number = 0;
    while (Instructions->getName(Number) != Name)
      ++Number;
    return Number;
  }
  void lead(Node From, Node To);
  void check(const MCSubtargetInfo &STI);
  void cipher(bool Clear);

  std::unique_ptr<MCInstrInfo> Instructions{x86Target().createMCInstrInfo()};
  const unsigned CallOpcode = opcode("CALL64pcrel32"),
                 IndirectCallOpcode = opcode("CALL64r"),
                 ReturnOpcode = opcode("RET64");
  Routine Current{0};
  bool Inline = false, FallsThrough = false;
};

std::optional<Routine> routineFor(const MCSymbol &Symbol) {
  StringRef Name = Symbol.getName();
  if (Name.consume_back("$local"))
    Name.consume_front(".L");
  else if (Symbol.isTemporary())
    return std::nullopt;
  if (std::optional<Node> Set = thunkLabel(Name))
    return Routine{*Set};
  if (auto It = Routines.find(Name); It != Routines.end())
    return It->second;
  return Routine{Facts().function(Name, /*Local=*/false)};
}

/// What a call or a jump names, directly or by its GOT entry.
std::optional<Routine> targetOf(const MCInst &Inst) {
  for (const MCOperand &Operand : Inst)
    if (const MCSymbolRefExpr *Ref =
            Operand.isExpr() ? referenceIn(Operand.getExpr()) : nullptr)
      if (&Operand == Inst.begin() ||
          Ref->getKind() == MCSymbolRefExpr::VK_GOTPCREL)
        return routineFor(Ref->getSymbol());
  return std::nullopt;
}

ReturnForm formFor(const llvm::Function &F, ReturnForm Usual) {
  if (F.hasFnAttribute("no_caller_saved_registers"))
    return ReturnForm::Transparent;
  switch (F.getCallingConv()) {
  case CallingConv::C:
  case CallingConv::Fast:
  case CallingConv::Win64:
  case CallingConv::X86_64_SysV:
    return Usual;
  case CallingConv::PreserveMost:
  case CallingConv::PreserveAll:
    return ReturnForm::KeepsR10;
  default:
    return ReturnForm::Transparent;
  }
}

} // namespace

void Guard::lead(Node From, Node To) {
  if (!Checked || !From || From == To)
    return;
  pushSection();
  switchSection(getContext().getELFSection(LeadsSection, ELF::SHT_PROGBITS, 0));
  emitInt64(From);
  emitInt64(To);
  popSection();
}

void Guard::emitLabel(MCSymbol *Symbol, SMLoc Loc) {
  MCELFStreamer::emitLabel(Symbol, Loc);
  if (Inline || Symbol->isTemporary() || !getCurrentSectionOnly()->isText())
    return;
  Routine Next = *routineFor(*Symbol);
  if (FallsThrough && !Current.Compiled && !Next.Compiled)
    lead(Current.Label, Next.Label);
  Current = Next;
  FallsThrough = true;
}

void Guard::emitAssignment(MCSymbol *Symbol, const MCExpr *Value) {
  MCELFStreamer::emitAssignment(Symbol, Value);
  auto *Other = dyn_cast<MCSymbolRefExpr>(Value);
  if (Other && !Symbol->isTemporary() &&
      cast<MCSymbolELF>(Symbol)->getType() != ELF::STT_GNU_IFUNC)
    if (std::optional<Routine> To = routineFor(Other->getSymbol()))
      lead(routineFor(*Symbol)->Label, To->Label);
}

void Guard::check(const MCSubtargetInfo &STI) {
  ReturnCheck Code(byHand() ? ReturnForm::Transparent : Current.Form,
                   Current.Label, Current.Label);
  emitBytes(Code.Before);
  MCELFStreamer::emitInstruction(
      MCInstBuilder(CallOpcode)
          .addExpr(MCSymbolRefExpr::create(Code.Callee, MCSymbolRefExpr::VK_PLT,
                                           getContext())),
      STI);
  emitBytes(Code.After);
}

/// Encrypts or decrypts the return address, which is at the top of the stack.
void Guard::cipher(bool Clear) {
  MCContext &Context = getContext();
  MCSymbol *Key = Context.getOrCreateSymbol(RERAND_KEY_SYMBOL),
           *Next = Context.createTempSymbol();
  emitSymbolAttribute(Key, MCSA_Hidden);
  emitBytes("\x4c\x8b\x1d"); // movq key(%rip), %r11
  emitValue(MCBinaryExpr::createSub(MCSymbolRefExpr::create(Key, Context),
                                    MCSymbolRefExpr::create(Next, Context),
                                    Context),
            sizeof(int32_t));
  MCELFStreamer::emitLabel(Next);
  emitBytes("\x4c\x31\x1c\x24"); // xorq %r11, (%rsp)
  if (Clear)
    emitBytes("\x45\x31\xdb"); // xorl %r11d, %r11d
}

void Guard::emitInstruction(const MCInst &Inst, const MCSubtargetInfo &STI) {
  if (Current.Keyed && !Inline) {
    if (Inst.getOpcode() == CallOpcode)
      if (auto *Ref = referenceIn(Inst.getOperand(0).getExpr());
          Ref && Ref->getSymbol().getName() == EntryHook)
        return cipher(/*Clear=*/true);
    // A check starts by overwriting %r11.
    if (Inst.getOpcode() == ReturnOpcode)
      cipher(/*Clear=*/!Checked);
  }
  // A wrapper's one indirect call is that of its body.
  if (Current.Body && Inst.getOpcode() == IndirectCallOpcode) {
    if (Retpolines)
      emitBytes(retpolineCall());
    else
      MCELFStreamer::emitInstruction(Inst, STI);
    if (Checked)
      emitBytes(marker(Current.Body, /*Skipped=*/false));
    return;
  }
  if (!Checked)
    return MCELFStreamer::emitInstruction(Inst, STI);

  const MCInstrDesc &Desc = Instructions->get(Inst.getOpcode());
  FallsThrough = !Desc.isBarrier() && !Desc.isReturn();
  if (Inst.getOpcode() == ReturnOpcode && Current.Label)
    return check(STI);

  MCELFStreamer::emitInstruction(Inst, STI);
  if (!Desc.isCall() && !Desc.isBranch())
    return;
  std::optional<Routine> Target = targetOf(Inst);
  if (Target && Desc.isBranch())
    lead(Current.Label, Target->Label);
  else if (Target && Target->Returns)
    emitBytes(marker(Target->Label,
                     byHand() || Target->Form == ReturnForm::Transparent));
  else if (!Target && byHand() && Desc.isCall() && Inst.getOperand(0).isExpr())
    emitBytes(marker(Current.Label, /*Skipped=*/true)); // A local subroutine.
}

/// A callee that was reached by a jump would find its return address encrypted.
static void prepareForKey(llvm::Function &F) {
  F.addFnAttr("fentry-call", "true");
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallInst>(&I))
      Call->setTailCallKind(CallInst::TCK_NoTail);
}

void guardReturns(Module &M, Facts &Out, const Options &O) {
  ReturnForm Usual = O.Returns.value_or(ReturnForm::Plain);
  Checked = O.Returns.has_value();
  Retpolines = O.Retpoline;
  std::string Leads;
  auto Label = [&](const GlobalValue &Global) {
    StringRef Name = symbolOf(Global);
    if (Node Id; Name.consume_front(SharedPrefix) && !Name.getAsInteger(16, Id))
      return Id;
    return Out.function(Name, Global.hasLocalLinkage());
  };
  Routines.clear();
  for (const GlobalValue &Global : M.global_values()) {
    if (!Global.getValueType()->isFunctionTy())
      continue;
    Routine &R = Routines[symbolOf(Global)] = {Label(Global), Usual};
    if (auto *F = dyn_cast<llvm::Function>(&Global))
      R = {R.Label, formFor(*F, Usual), !F->isDeclaration(),
           !F->doesNotReturn()};
    else if (isa<GlobalIFunc>(Global))
      Leads += leadDirective(R.Label, cfi_flow_part(R.Label, Interior));
  }
  for (llvm::Function &F : M) {
    if (F.isDeclaration())
      continue;
    StringRef Name = symbolOf(F);
    Routine &R = Routines[Name];
    bool Moves = F.getSection() == RERAND_TEXT_SECTION;
    R.Keyed = Moves && !O.WrappersOnly;
    if (R.Keyed)
      prepareForKey(F);
    // A tail call would let its callee return to all of its caller's callers,
    // and would hide the frame by which an abandoned call is counted out.
    if (Checked || Moves)
      F.addFnAttr("disable-tail-calls", "true");

    if (auto *Body = M.getFunction((Name + RERAND_BODY_SUFFIX).str())) {
      if (F.getSection() == RERAND_ENTER_SECTION)
        R.Body = Label(*Body);
      // The link sends other units' calls straight to a global body.
      if (!Body->hasLocalLinkage())
        Leads += leadDirective(R.Label, Label(*Body));
    }
  }
  if (Checked)
    M.appendModuleInlineAsm(Leads + ".globl " + ReturnMiss + "\n");

  TargetRegistry::RegisterELFStreamer(
      const_cast<Target &>(x86Target()),
      [](const Triple &, MCContext &Context,
         std::unique_ptr<MCAsmBackend> &&Backend,
         std::unique_ptr<MCObjectWriter> &&Writer,
         std::unique_ptr<MCCodeEmitter> &&Emitter) -> MCStreamer * {
        return new Guard(Context, std::move(Backend), std::move(Writer),
                         std::move(Emitter));
      });
}

} // namespace cfi
