//===- InlineAssembly.cpp - What inline assembly can write ----------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Assembly is accepted only if it plainly writes nothing but its outputs, whose
// memory Stores.cpp then checks. Anything else, such as port I/O or a string
// instruction, must be in a header's function that has an "inline" contract.

#include "isolate/Unit.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace cfi::isolate {
namespace {

struct Operand {
  bool Output, Memory;
  const Value *Given; ///< Null for an output in a register.
  uint64_t Size;      ///< Of memory.
};

} // namespace

/// The statements that are in the section where the text starts, less labels.
static std::vector<StringRef> statements(StringRef Text) {
  static const Regex Label("^([A-Za-z0-9_.$]|[$][{]:uid[}])+:");
  std::vector<StringRef> Found;
  unsigned Elsewhere = 0;
  for (StringRef Line : split(Text, '\n'))
    for (StringRef Statement : split(Line.split('#').first, ';')) {
      SmallVector<StringRef, 2> Match;
      while (Label.match(Statement = Statement.trim(), &Match))
        Statement = Statement.drop_front(Match[0].size());
      // A linker set, as for a static probe, holds no code.
      if (auto [Word, Rest] = getToken(Statement);
          Word == ".pushsection" && Rest.ltrim(" \t\"").starts_with("set_") &&
          !Rest.contains("x\""))
        ++Elsewhere;
      else if (Word == ".popsection" && Elsewhere)
        --Elsewhere;
      else if (!Statement.empty() && !(Elsewhere && Word == ".quad"))
        Found.push_back(Statement);
    }
  return Found;
}

static std::vector<Operand> operandsOf(const CallBase &Call) {
  const DataLayout &Layout = Call.getModule()->getDataLayout();
  std::vector<Operand> Found;
  unsigned Next = 0;
  for (const InlineAsm::ConstraintInfo &C :
       cast<InlineAsm>(Call.getCalledOperand())->ParseConstraints()) {
    Operand O{C.Type == InlineAsm::isOutput, C.isIndirect, nullptr, 0};
    if (C.isIndirect)
      O.Size = Layout.getTypeStoreSize(Call.getParamElementType(Next));
    if (C.hasArg())
      O.Given = Call.getArgOperand(Next++);
    Found.push_back(O);
  }
  return Found;
}

/// The operand that \p Text is, and nothing else: $N, or ${N:b} and the like.
static const Operand *named(StringRef Text, ArrayRef<Operand> Operands) {
  static const Regex Form("^[$][{]?([0-9]+)(:[bwkq])?[}]?$");
  SmallVector<StringRef, 3> Match;
  unsigned Number;
  if (!Form.match(Text.trim(), &Match) || Match[1].getAsInteger(10, Number) ||
      Number >= Operands.size())
    return nullptr;
  return &Operands[Number];
}

static bool isHarmless(StringRef Statement, const CallBase &Call,
                       ArrayRef<Operand> Operands) {
  static const Regex Quiet("^(lock|pause|nop|[lms]fence|rdtscp?|cpuid|"
                           "prefetch(w|nta|t[012])|(cmp|test|bt)[bwlq]?)$");
  static const Regex Writes(
      "^(mov|lea|add|adc|sub|sbb|and|or|xor|not|neg|inc|dec|sh[lr]|sar|ro[lr]|"
      "bs[fr]|bswap|popcnt|xchg|xadd|cmpxchg|bt[src])([bwlq])?$");
  auto [Mnemonic, Rest] = getToken(Statement);
  if (Mnemonic == "lock" && !Rest.empty())
    return isHarmless(Rest, Call, Operands);
  if (Quiet.match(Mnemonic))
    return true;
  if (Mnemonic == ".nops")
    return true;
  SmallVector<StringRef, 3> Match;
  if (!Writes.match(Mnemonic, &Match))
    return false;
  auto [Sources, Last] = Rest.rsplit(',');
  const Operand *To = named(Last.empty() ? Sources : Last, Operands);
  const Operand *From = Last.empty() ? nullptr : named(Sources, Operands);
  // The fence of atomic(9), which adds nothing to a word of the CPU's.
  if (Match[1] == "add" && Sources.trim() == "$$0")
    return true;
  if (!To || !To->Output)
    return false;
  if ((Match[1] == "xchg" || Match[1] == "xadd") && (!From || !From->Output))
    return false;
  if (Match[1] == "xchg" && From->Memory)
    std::swap(To, From);
  if (!To->Memory)
    return true;

  const DataLayout &Layout = Call.getModule()->getDataLayout();
  uint64_t Width = UINT64_MAX;
  if (!Match[2].empty())
    Width = 1 << StringRef("bwlq").find(Match[2]);
  else if (From && From->Given && !From->Memory && !Sources.contains(':'))
    Width = Layout.getTypeStoreSize(From->Given->getType());
  // A bit's number may lie far outside the operand.
  if (Match[1].starts_with("bt") &&
      (!From || !From->Given ||
       computeKnownBits(From->Given, Layout).getMaxValue().uge(To->Size * 8)))
    return false;
  return Width <= To->Size;
}

std::string hiddenWrite(const CallBase &Call) {
  const auto &Asm = cast<InlineAsm>(*Call.getCalledOperand());
  std::vector<Operand> Operands = operandsOf(Call);
  for (StringRef Statement : statements(Asm.getAsmString()))
    if (Asm.getDialect() != InlineAsm::AD_ATT ||
        !isHarmless(Statement, Call, Operands))
      return Statement.str();
  return "";
}

std::string hiddenCode(StringRef Assembly) {
  for (StringRef Statement : statements(Assembly))
    if (!is_contained({".globl", ".weak", ".ident"}, getToken(Statement).first))
      return Statement.str();
  return "";
}

} // namespace cfi::isolate
