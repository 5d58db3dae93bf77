//===- Decoder.h - One amd64 instruction at a time ------------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// LLVM does not install its x86 enumerations, so opcodes and registers go by
// their TableGen names.

#ifndef CFI_VERIFY_DECODER_H
#define CFI_VERIFY_DECODER_H

#include "verify/Binary.h"

#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstrDesc.h"

#include <memory>

namespace llvm {
class MCRegisterInfo;
}

namespace cfi::verify {

/// A retpoline is read as one instruction.
constexpr unsigned LongestInstruction = 25;

/// Displacement(Base, Index, Scale). An absent register has an empty name.
struct Memory {
  llvm::StringRef Base;
  int64_t Scale;
  llvm::StringRef Index;
  int64_t Displacement;
  llvm::StringRef Segment;

  bool operator==(const Memory &Other) const {
    return std::tie(Base, Scale, Index, Displacement, Segment) ==
           std::tie(Other.Base, Other.Scale, Other.Index, Other.Displacement,
                    Other.Segment);
  }
};

struct Instruction : Range {
  /// Empty, as is the range, where the bytes are no instruction.
  llvm::StringRef Opcode;
  llvm::MCInst Inst;
  const llvm::MCInstrDesc *Desc = nullptr;
  const llvm::MCRegisterInfo *Registers = nullptr;

  bool IsRetpoline = false;

  explicit operator bool() const { return Size != 0; }

  llvm::StringRef reg(unsigned Operand) const;
  int64_t imm(unsigned Operand) const {
    return Inst.getOperand(Operand).getImm();
  }
  Memory memory(unsigned FirstOperand) const;
  /// The address of a memory operand that depends on no register but %rip.
  std::optional<uint64_t> fixedAddress(unsigned FirstOperand) const;
  /// Where a direct call or jump goes.
  std::optional<uint64_t> target() const;
  /// The immediates, and each memory operand's displacement as an address.
  llvm::SmallVector<uint64_t, 2> constants() const;
  bool fallsThrough() const;
  /// Whether it can change where the kernel is entered, or leaves a handler.
  bool isPrivileged() const;
};

class Decoder {
public:
  explicit Decoder(const Binary &B);
  ~Decoder();

  Instruction at(uint64_t Address) const;
  /// In AT&T syntax, on one line.
  std::string text(const Instruction &I) const;

private:
  struct Machine;
  const Binary &B;
  std::unique_ptr<Machine> M;
};

} // namespace cfi::verify

#endif
