//===- State.cpp - Accounts for what changes the privileged state ---------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// In a binary built for "options CFI_STATE", each lgdt, lidt, wrmsr, iretq and
// sysretq must end one of the sequences here. They are matched backwards, and a
// step back fails wherever control can come in by another way.

#include "verify/Audit.h"

#include "security/cfi/cfi_state.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace cfi::verify {
namespace {

/// The link defines it.
constexpr StringLiteral StateSymbol = "__cfi_state";
constexpr StringLiteral ResumeSymbol = "__cfi_resume_with";

/// That routine, as spell() gives it. "@N" is its Nth instruction, from 0.
constexpr StringLiteral Resume[] = {
    "cli", "pushq %rax", "pushq %rcx", "pushq %rdx", "pushq %rsi", "pushq %rdi",
    // The frame's address, and its home slot.
    "leaq 0x30(%rsp), %rdi", "cmpq $0x10, 0x28(%rsp)", "jne @10",
    "addq $0x10, %rdi", "movq %rdi, %rcx", "shrq $0x3, %rcx",
    "imulq $0x61c88647, %rcx, %rcx", "shrq $0x18, %rcx", "movq sealed, %rsi",
    // The search, from 15.
    "andq sealed, %rcx", "movq sealed, %rdx", "addq %rcx, %rdx",
    "movq (%rdx), %rax", "xorq %rdi, %rax", "cmpq $0x8, %rax", "jb @27",
    "addq $0x10, %rcx", "subq $0x10, %rsi", "jae @15", "xorl %edi, %edi",
    "jmp away",
    // The record is used up, from 27.
    "movq 0x8(%rdx), %rdi", "movq %cr0, %rsi", "movq %rsi, %rcx",
    "andq $-0x10001, %rcx", "movq %rcx, %cr0", "movq $0x0, 0x8(%rdx)",
    "movq $0x0, (%rdx)", "movq %rsi, %cr0",
    // The same place, a breakpoint, or a fault and a recovery point.
    "movq 0x30(%rsp), %rsi", "cmpq %rsi, %rdi", "je @47", "cmpl $0x2, %eax",
    "je @47", "cmpl $0x1, %eax", "jne away", "cmpq $-0x80000000, %rsi",
    "jb away", "movabsq $-0x5e71c0f300841f0f, %rax", "addq (%rsi), %rax",
    "jne away",
    // The departure, from 47.
    "movq 0x28(%rsp), %rax", "cmpq $0x10, %rax", "jbe @51", "movq %rax, %cr3",
    "popq %rdi", "popq %rsi", "popq %rdx", "popq %rcx", "popq %rax",
    "addq $0x8, %rsp", "iretq"};

bool isSystemCallMsr(uint32_t Number) {
  return Number - 0xc0000081 < 4 || Number - 0x174 < 3;
}

class StateMatcher {
public:
  explicit StateMatcher(const Audit &A);
  /// What is wrong with the instruction; empty if it is guarded.
  std::string problem(const Instruction &I) const;

private:
  bool isEntry(uint64_t Address) const;
  SmallVector<uint64_t, 2> fallingInto(uint64_t Address) const;
  Instruction before(const Instruction &I) const;
  bool follows(const Instruction &I, const Twine &Pattern,
               unsigned Count) const;
  bool isSealed(const Instruction &Load, StringRef Register) const;
  bool hasHarmlessMsr(const Instruction &Write) const;
  bool isSealedTable(uint64_t Operand) const;
  bool loadsSealedTable(const Instruction &I) const;
  bool returnsToConstant(const Instruction &I) const;
  std::string spell(const Instruction &I, ArrayRef<uint64_t> Starts) const;
  std::string resumeProblem(const Symbol &Routine, const Instruction &I) const;

  const Audit &A;
  /// The branches to each address.
  DenseMap<uint64_t, SmallVector<Edge, 1>> Arrivals;
};

} // namespace

StateMatcher::StateMatcher(const Audit &A) : A(A) {
  // No sequence is longer, and a kernel has too many branches to index all.
  constexpr uint64_t Reach = 4096;
  for (ArrayRef<Edge> Edges : {ArrayRef(A.Code.Branches), A.tableBranches()})
    for (Edge E : Edges)
      if (auto Next =
              lower_bound(A.Code.Privileged, E.To - std::min(E.To, Reach));
          Next != A.Code.Privileged.end() && *Next - E.To + Reach <= 2 * Reach)
        Arrivals[E.To].push_back(E);
}

/// Whether a guarded call, or the return from a fault, can land here.
bool StateMatcher::isEntry(uint64_t Address) const {
  return A.B.isFunctionEntry(Address) ||
         A.B.read<uint64_t>(Address) == CFI_RECOVERY_MARKER;
}

SmallVector<uint64_t, 2> StateMatcher::fallingInto(uint64_t Address) const {
  SmallVector<uint64_t, 2> Starts;
  for (uint64_t Start : A.Code.endingAt(Address))
    if (A.D.at(Start).fallsThrough())
      Starts.push_back(Start);
  return Starts;
}

/// The instruction that must have run just before this one, if there is one.
Instruction StateMatcher::before(const Instruction &I) const {
  if (!I || isEntry(I.Start) || Arrivals.contains(I.Start))
    return {};
  SmallVector<uint64_t, 2> Starts = fallingInto(I.Start);
  return Starts.size() == 1 ? A.D.at(Starts[0]) : Instruction();
}

/// Whether the \p Count instructions before \p I match, each ended by "; ".
bool StateMatcher::follows(const Instruction &I, const Twine &Pattern,
                           unsigned Count) const {
  std::string Text;
  for (Instruction At = I; Count--;) {
    At = before(At);
    Text.insert(0, A.D.text(At) + "; ");
  }
  return Regex(("^" + Pattern + "$").str()).match(Text);
}

bool StateMatcher::isSealed(const Instruction &Load, StringRef Register) const {
  if (Load.Opcode != "MOV32rm" || Load.reg(0) != Register)
    return false;
  std::optional<uint64_t> Address = Load.fixedAddress(1);
  return Address && A.B.isReadOnly(*Address, sizeof(uint32_t));
}

static bool writesRcx(const Instruction &I) {
  auto IsRcx = [&](MCPhysReg Reg) {
    return is_contained({"RCX", "ECX", "CX", "CL", "CH"},
                        StringRef(I.Registers->getName(Reg)));
  };
  for (unsigned N = 0; N < I.Desc->getNumDefs(); ++N)
    if (I.Inst.getOperand(N).isReg() && IsRcx(I.Inst.getOperand(N).getReg()))
      return true;
  // LLVM does not say that these count in it.
  return any_of(I.Desc->implicit_defs(), IsRcx) ||
         Regex("^(LOOP|MOVS[BWLQ]$|STOS|LODS|SCAS|CMPS[BWLQ]$|INS[BWL]$|OUTS)")
             .match(I.Opcode);
}

/// Whether every path sets %ecx to the number of some other MSR.
bool StateMatcher::hasHarmlessMsr(const Instruction &Write) const {
  constexpr uint64_t Reach = 2048;
  SmallVector<uint64_t> Pending{Write.Start};
  DenseSet<uint64_t> Seen;
  while (!Pending.empty()) {
    uint64_t Address = Pending.pop_back_val();
    SmallVector<uint64_t, 2> Sources = fallingInto(Address);
    for (Edge E : Arrivals.lookup(Address))
      Sources.push_back(E.From);
    if (isEntry(Address) || Sources.empty() ||
        Address - Write.Start + Reach > 2 * Reach)
      return false;
    for (uint64_t Source : Sources) {
      Instruction I = A.D.at(Source);
      if (I.Desc->isCall())
        return false;
      if (!writesRcx(I)) {
        if (Seen.insert(Source).second)
          Pending.push_back(Source);
      } else if (!is_contained({"MOV32ri", "MOV64ri", "MOV64ri32"}, I.Opcode) ||
                 isSystemCallMsr(I.imm(1))) {
        return false;
      }
    }
  }
  return true;
}

/// Whether the operand of an lgdt or lidt, and the table that it names, are.
bool StateMatcher::isSealedTable(uint64_t Operand) const {
  if (!A.B.isReadOnly(Operand, sizeof(uint16_t) + sizeof(uint64_t)))
    return false;
  uint16_t Limit = *A.B.read<uint16_t>(Operand);
  return !Limit || A.B.isReadOnly(*A.B.read<uint64_t>(Operand + 2), Limit + 1);
}

bool StateMatcher::loadsSealedTable(const Instruction &I) const {
  if (std::optional<uint64_t> Operand = I.fixedAddress(0))
    return isSealedTable(*Operand);

  // One of an array of operands, by a masked offset.
  Memory M = I.memory(0);
  Instruction And = before(I);
  bool Accumulator = And.Opcode == "AND32i32";
  if (!M.Index.empty() || !M.Segment.empty() ||
      (!Accumulator && And.Opcode != "AND32ri") ||
      !(Accumulator
            ? M.Base == "RAX"
            : I.Registers->isSubRegister(I.Inst.getOperand(0).getReg(),
                                         And.Inst.getOperand(0).getReg())))
    return false;
  uint32_t Mask = And.imm(And.Inst.getNumOperands() - 1);
  for (uint32_t Offset = Mask;; Offset = (Offset - 1) & Mask) {
    if (!isSealedTable(M.Displacement + Offset))
      return false;
    if (!Offset)
      return true;
  }
}

bool StateMatcher::returnsToConstant(const Instruction &I) const {
  Instruction Store = before(I);
  bool OnTop = Store.Opcode == "PUSH64i32" ||
               (Store.Opcode == "MOV64mi32" &&
                Store.memory(0) == Memory{"RSP", 1, "", 0, ""});
  return OnTop && A.Code.sizeAt(Store.imm(Store.Inst.getNumOperands() - 1));
}

/// The text, without the addresses that differ from one binary to the next.
std::string StateMatcher::spell(const Instruction &I,
                                ArrayRef<uint64_t> Starts) const {
  std::string Text = A.D.text(I);
  std::string Mnemonic = StringRef(Text).split(' ').first.str();
  if (std::optional<uint64_t> Target = I.target()) {
    if (*Target < Starts.front() || *Target > Starts.back())
      return Mnemonic + " away";
    return Mnemonic + " @" + utostr(find(Starts, *Target) - Starts.begin());
  }
  if (I.Opcode == "MOV64rm" || I.Opcode == "AND64rm")
    if (auto Address = I.fixedAddress(I.Inst.getNumOperands() - 5);
        Address && A.B.isReadOnly(*Address, sizeof(uint64_t)))
      return Mnemonic + " sealed, %" + I.reg(0).lower();
  return Text;
}

std::string StateMatcher::resumeProblem(const Symbol &Routine,
                                        const Instruction &Last) const {
  SmallVector<uint64_t> Starts{Routine.Start};
  while (Starts.size() < std::size(Resume))
    Starts.push_back(A.D.at(Starts.back()).end());
  Range Whole{Routine.Start, Last.end() - Routine.Start};
  for (auto [Start, Wanted] : zip(Starts, Resume))
    if (Instruction I = A.D.at(Start); spell(I, Starts) != Wanted)
      return "expected '" + Wanted.str() + "' at " + A.B.place(Start) +
             ", found '" + A.D.text(I) + "'";
  for (uint64_t At = Whole.Start + 1; At < Whole.end(); ++At)
    if (isEntry(At) || any_of(Arrivals.lookup(At),
                              [&](Edge E) { return !Whole.contains(E.From); }))
      return "control can enter its guard at " + A.B.place(At);
  return Starts.back() == Last.Start ? "" : "it is not the routine's own";
}

std::string StateMatcher::problem(const Instruction &I) const {
  auto Unless = [](bool Guarded, const char *Why) {
    return Guarded ? "" : Why;
  };
  if (I.Opcode == "WRMSR") {
    Instruction High = before(I);
    return Unless(
        (isSealed(High, "EDX") && isSealed(before(High), "EAX")) ||
            follows(I,
                    R"(leal 0x3fffff7f\(%rcx\), (%esi|%r8d); cmpl \$0x4, \1; )"
                    R"(jb [^;]*; leal -0x174\(%rcx\), \1; cmpl \$0x3, \1; )"
                    R"(jb [^;]*; )",
                    6) ||
            hasHarmlessMsr(I),
        "it may give a system-call MSR a value that is not read-only");
  }
  if (I.Opcode == "LGDT64m" || I.Opcode == "LIDT64m")
    return Unless(loadsSealedTable(I),
                  "its operand or its table may be writable");
  if (I.Opcode == "SYSRET64")
    return Unless(follows(I, R"(shldq \$0x11, %rcx, %r9; jne [^;]*; )", 2),
                  "%rcx may not be a user's address");
  // This form goes to ring 3 and takes only %ecx.
  if (I.Opcode == "SYSRET")
    return "";
  if (I.Opcode != "IRET64")
    return "there is no guard for it";
  if (const Symbol *S = A.B.owner(I.Start); S && S->Name == ResumeSymbol)
    return resumeProblem(*S, I);
  return Unless(follows(I, R"(testb \$0x3, 0x8\(%rsp\); je [^;]*; )", 2) ||
                    returnsToConstant(I),
                "it may return to any place in the kernel");
}

void Audit::checkState() {
  if (none_of(B.object().symbols(), [](const object::ELFSymbolRef &S) {
        return expectedToStdOptional(S.getName()) == StateSymbol;
      }))
    return;
  StateMatcher Matcher(*this);
  GuardedPrivileged = 0;
  for (uint64_t Address : Code.Privileged) {
    Instruction I = D.at(Address);
    if (std::string Why = Matcher.problem(I); Why.empty())
      ++*GuardedPrivileged;
    else
      unguarded(I, Why);
  }
}

} // namespace cfi::verify
