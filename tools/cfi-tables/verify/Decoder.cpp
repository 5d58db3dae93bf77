//===- Decoder.cpp - One amd64 instruction at a time ----------------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "verify/Decoder.h"
#include "support/Host.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace cfi::verify {

StringRef Instruction::reg(unsigned Operand) const {
  return Registers->getName(Inst.getOperand(Operand).getReg());
}

Memory Instruction::memory(unsigned First) const {
  return {reg(First), imm(First + 1), reg(First + 2), imm(First + 3),
          reg(First + 4)};
}

std::optional<uint64_t> Instruction::fixedAddress(unsigned First) const {
  Memory M = memory(First);
  if (!M.Index.empty() || !M.Segment.empty())
    return std::nullopt;
  if (M.Base == "RIP")
    return end() + M.Displacement;
  if (M.Base.empty())
    return M.Displacement;
  return std::nullopt;
}

std::optional<uint64_t> Instruction::target() const {
  if (!Desc || !Desc->getNumOperands() ||
      Desc->operands()[0].OperandType != MCOI::OPERAND_PCREL)
    return std::nullopt;
  return end() + imm(0);
}

SmallVector<uint64_t, 2> Instruction::constants() const {
  SmallVector<uint64_t, 2> Values;
  // A displacement comes three operands after its base.
  for (unsigned N = 0; N < Inst.getNumOperands(); ++N)
    if (Inst.getOperand(N).isImm())
      Values.push_back(imm(N) + (N >= 3 && Inst.getOperand(N - 3).isReg() &&
                                         reg(N - 3) == "RIP"
                                     ? end()
                                     : 0));
  return Values;
}

bool Instruction::fallsThrough() const {
  // LLVM marks int3 as a trap too, but a debugger resumes after it.
  return !Desc->isBarrier() && !Desc->isReturn() && Opcode != "TRAP";
}

bool Instruction::isPrivileged() const {
  for (StringRef Name : {"LGDT", "LIDT", "WRMSR", "IRET", "SYSRET", "SYSEXIT"})
    if (Opcode.starts_with(Name))
      return true;
  return false;
}

struct Decoder::Machine {
  const Target &X86 = x86Target();
  Triple Name{"x86_64-unknown-freebsd"};
  std::unique_ptr<MCRegisterInfo> Registers{X86.createMCRegInfo(Name.str())};
  std::unique_ptr<MCAsmInfo> Syntax{
      X86.createMCAsmInfo(*Registers, Name.str(), MCTargetOptions())};
  std::unique_ptr<MCSubtargetInfo> Subtarget{
      X86.createMCSubtargetInfo(Name.str(), "", "")};
  std::unique_ptr<MCInstrInfo> Opcodes{X86.createMCInstrInfo()};
  MCContext Context{Name, Syntax.get(), Registers.get(), Subtarget.get()};
  std::unique_ptr<MCDisassembler> Disassembler{
      X86.createMCDisassembler(*Subtarget, Context)};
  std::unique_ptr<MCInstPrinter> Printer{
      X86.createMCInstPrinter(Name, 0, *Syntax, *Opcodes, *Registers)};
};

Decoder::Decoder(const Binary &B) : B(B), M(std::make_unique<Machine>()) {
  M->Printer->setPrintImmHex(true);
}

Decoder::~Decoder() = default;

/// A retpoline has the effect of one jump or call, and is read as that.
/// Whatever enters it past its start finds an unguarded return. Returns the
/// instruction that \p Code stands for, if any, and how much longer it is in \p
/// Extra.
static std::string plainForm(StringRef Code, uint64_t &Extra) {
  // call 2f; 1: pause; lfence; jmp 1b; 2:
  static const std::string Trap("\xe8\x07\0\0\0\xf3\x90\x0f\xae\xe8\xeb\xf9",
                                12);
  static const std::string
      ToR10 = Trap + "\x4c\x89\x14\x24\xc3", // mov; ret
      ToR11 = Trap + "\x4c\x89\x1c\x24\xc3",
      ToPushed = Trap + "\x48\x8d\x64\x24\x08\xc3"; // leaq 8(%rsp), %rsp; ret
  static const std::pair<std::string, StringLiteral> Forms[] = {
      {ToR10, "\x41\xff\xe2"}, // jmpq *%r10
      {ToR11, "\x41\xff\xe3"}, // jmpq *%r11
      // jmp 3f; 0: ...; 3: call 0b
      {"\xeb\x11" + ToR11 + "\xe8\xea\xff\xff\xff", "\x41\xff\xd3"}};
  for (const auto &[Long, Plain] : Forms)
    if (Code.starts_with(Long)) {
      Extra = Long.size() - Plain.size();
      return Plain.str();
    }

  // pushq slot(%rip), for jmpq *slot(%rip)
  constexpr size_t PushSize = 6;
  if (!Code.starts_with("\xff\x35") ||
      !Code.substr(PushSize).starts_with(ToPushed))
    return "";
  Extra = ToPushed.size();
  std::string Jump = "\xff\x25" + Code.slice(2, PushSize).str();
  support::endian::write32le(&Jump[2],
                             support::endian::read32le(&Jump[2]) - Extra);
  return Jump;
}

Instruction Decoder::at(uint64_t Address) const {
  Instruction I;
  I.Start = Address;
  const Section *S = B.sectionAt(Address);
  if (!S || !S->Executable)
    return I;
  ArrayRef<uint8_t> Bytes = ArrayRef(S->Bytes).drop_front(Address - S->Start);
  uint64_t Size = 0, Extra = 0;
  std::string Plain = plainForm(toStringRef(Bytes), Extra);
  I.IsRetpoline = !Plain.empty();
  Bytes = I.IsRetpoline ? arrayRefFromStringRef(Plain)
                        : Bytes.take_front(LongestInstruction);
  if (M->Disassembler->getInstruction(I.Inst, Size, Bytes, Address, nulls()) !=
      MCDisassembler::Success)
    return I;
  I.Size = Size + Extra;
  I.Opcode = M->Opcodes->getName(I.Inst.getOpcode());
  I.Desc = &M->Opcodes->get(I.Inst.getOpcode());
  I.Registers = M->Registers.get();
  return I;
}

std::string Decoder::text(const Instruction &I) const {
  if (!I)
    return "(no instruction)";
  std::string Raw;
  raw_string_ostream OS(Raw);
  M->Printer->printInst(&I.Inst, I.end(), "", *M->Subtarget, OS);
  SmallVector<StringRef> Words;
  SplitString(Raw, Words);
  return join(Words, " ");
}

} // namespace cfi::verify
