//===- Guards.cpp - The code sequences that make a transfer safe ----------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The sequences are spelt out here on purpose, apart from the code that emits
// them: a mistake there must not become the definition of correct.

#include "verify/Guards.h"

#include "security/rerand/rerand_format.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;

namespace cfi::verify {

namespace {

/// The processor's condition codes.
enum Condition { AboveOrEqual = 3, Equal = 4, NotEqual = 5 };

/// Walks forward over a sequence, and keeps the first thing wrong with it.
class Cursor {
public:
  Cursor(const Binary &B, const Decoder &D, uint64_t Start)
      : B(B), D(D), Next(D.at(Start)) {
    G.Start = Start;
  }

  const Instruction &peek() const { return Next; }
  bool failed() const { return !G.Problem.empty(); }

  Instruction take() {
    G.Size = Next.end() - G.Start;
    return std::exchange(Next, D.at(Next.end()));
  }

  /// Takes the next instruction, which \p Matches says is \p Wanted.
  Instruction expect(bool Matches, const Twine &Wanted) {
    if (!Matches)
      fail("expected " + Wanted + " at " + B.place(Next.Start) + ", found '" +
           D.text(Next) + "'");
    return take();
  }

  Instruction expect(StringRef Text) {
    return expect(D.text(Next) == Text, "'" + Text + "'");
  }

  void fail(const Twine &Problem) {
    if (!failed())
      G.Problem = Problem.str();
  }

  Guard G;

private:
  const Binary &B;
  const Decoder &D;
  Instruction Next;
};

} // namespace

static bool branchesIf(const Instruction &I, Condition When) {
  return (I.Opcode == "JCC_1" || I.Opcode == "JCC_4") && I.imm(1) == When;
}

static bool comparesImmediate(const Instruction &I, StringRef Register) {
  if (I.Opcode == "CMP64i32")
    return Register == "RAX";
  return (I.Opcode == "CMP64ri8" || I.Opcode == "CMP64ri32") &&
         I.reg(0) == Register;
}

static int64_t immediate(const Instruction &I) {
  return I.imm(I.Inst.getNumOperands() - 1);
}

/// Whether \p I is \p Opcode from the word at \p Address to \p Register.
static bool uses(const Instruction &I, StringRef Opcode, uint64_t Address,
                 StringRef Register) {
  constexpr unsigned MemoryOperands = 5;
  return I.Opcode == Opcode && I.reg(0) == Register &&
         I.fixedAddress(I.Inst.getNumOperands() - MemoryOperands) == Address;
}

std::optional<uint64_t> GuardMatcher::slotOf(const Instruction &I) const {
  if (!is_contained({"CALL64m", "CALL64m_NT", "JMP64m", "JMP64m_NT"}, I.Opcode))
    return std::nullopt;
  return I.fixedAddress(0);
}

std::optional<uint64_t> GuardMatcher::destination(const Instruction &I) const {
  std::optional<uint64_t> Slot = slotOf(I);
  if (Slot && B.isReadOnly(*Slot, sizeof(uint64_t)))
    return B.read<uint64_t>(*Slot);
  return I.target();
}

GuardMatcher::GuardMatcher(const Binary &B, const Decoder &D, const Scan &Code)
    : B(B), D(D), Code(Code) {
  auto Note = [&](uint64_t Address, StringRef Name) {
    if (Name == MissSymbol || Name == ReturnSearch || Name == JumpSearch)
      Routines.push_back({Address, Name});
  };
  for (const Symbol &S : B.symbols())
    Note(S.Start, S.Name);
  for (const Import &I : B.imports())
    if (B.isRelocatable())
      Note(I.Address, I.Name);
}

bool GuardMatcher::isRoutine(uint64_t Address, StringRef Name) const {
  return is_contained(Routines, std::pair(Address, Name));
}

StringRef GuardMatcher::routineAt(uint64_t Address) const {
  for (auto [Start, Name] : Routines)
    if (Start == Address)
      return Name;
  return "";
}

/// The constant that \p I compares %r10 with.
std::optional<uint64_t> GuardMatcher::comparand(const Instruction &I) const {
  if (comparesImmediate(I, "R10"))
    return immediate(I);
  if (I.Opcode == "CMP64rm" && I.reg(0) == "R10")
    if (std::optional<uint64_t> Slot = I.fixedAddress(1))
      if (B.isReadOnly(*Slot, sizeof(uint64_t)))
        return B.read<uint64_t>(*Slot);
  return std::nullopt;
}

Guard GuardMatcher::thunk(const TargetSet &Set) const {
  constexpr StringLiteral Transfer = "jmpq *%r10";
  constexpr StringLiteral LoadIndex = "movl -0x4(%r10), %r11d";
  Cursor C(B, D, Set.Thunk);

  // Where a match goes, when not straight to the member.
  std::vector<uint64_t> Matched;
  while (std::optional<uint64_t> Member = comparand(C.peek())) {
    C.take();
    if (!binary_search(Set.Members, *Member))
      C.fail("it admits " + B.place(*Member) + ", which its table lacks");
    Instruction Branch = C.expect(branchesIf(C.peek(), Equal), "'je'");
    if (C.failed())
      return C.G;
    if (Branch.target() != Member) {
      Matched.push_back(*Branch.target());
      C.G.OwnBranches.push_back(Branch.Start);
    }
  }

  if (C.peek().Opcode == "MOV32rm") {
    C.expect(LoadIndex);
    C.expect(uses(C.peek(), "AND32rm", Set.Address + CFI_SET_MASK, "R11D"),
             "an 'andl' with the set's mask");
    C.expect(uses(C.peek(), "ADD64rm", Set.Address + CFI_SET_TABLE, "R11"),
             "an 'addq' of the set's table");
    C.expect("cmpq (%r11), %r10");
    C.G.OwnBranches.push_back(C.peek().Start);
    C.expect(branchesIf(C.peek(), NotEqual) &&
                 C.peek().target() == D.at(C.peek().end()).end(),
             "a 'jne' over the jump");
    C.G.Transfers.push_back(C.expect(Transfer).Start);
  }

  C.expect(uses(C.peek(), "LEA64r", Set.Address, "R11"),
           "a table lookup, or a 'leaq' of the set");
  std::optional<uint64_t> Miss = destination(C.peek());
  if (Instruction Stub = D.at(Miss.value_or(0)); Stub.Opcode == "JMP64m")
    Miss = destination(Stub);
  C.G.OwnBranches.push_back(C.peek().Start);
  C.expect(Miss && isRoutine(*Miss, MissSymbol) && !C.peek().fallsThrough(),
           "a jump to " + MissSymbol);

  // Nothing falls into jumps that follow the miss.
  while (!C.failed() && is_contained(Matched, C.peek().Start))
    C.G.Transfers.push_back(C.expect(Transfer).Start);
  for (uint64_t Target : Matched)
    if (!is_contained(C.G.Transfers, Target))
      C.fail("a match goes to " + B.place(Target) + ", not to the member");
  return C.G;
}

/// A line that starts with '?' is in hosted programs only. Those that start
/// with '+' are in a kernel only, all or none. A marker may follow a call.
constexpr StringLiteral MissListing = R"(
  pushq %rbp
  movq %rsp, %rbp
  pushq %rax
  pushq %rcx
  pushq %rdx
  testq %r10, %r10
  je @violation
  movq (%r11), %rax
  movl -0x8(%rax), %edx
  movl -0x4(%r10), %ecx
probe:
  andl -0x8(%rax), %ecx
  cmpq (%rax,%rcx), %r10
  je @transfer
  addl $0x8, %ecx
  subl $0x8, %edx
  jae @probe
 +testb $0x1, 0xc(%r11)
 +je @violation
 +POOL
 +movl -0x8(%rax), %edx
 +movl %r10d, %ecx
 +shrl %ecx
+pool:
 +andl -0x8(%rax), %ecx
 +cmpq (%rax,%rcx), %r10
 +je @transfer
 +addl $0x8, %ecx
 +subl $0x8, %edx
 +jae @pool
violation:
  pushq %rsi
  pushq %rdi
  pushq %r8
  pushq %r9
  pushq %r10
  andq $-0x10, %rsp
 ?subq $0x200, %rsp
 ?fxsave (%rsp)
  movq %r11, %rdi
  movq %r10, %rsi
  movq 0x8(%rbp), %rdx
  callq @cfi_violation
 ?fxrstor (%rsp)
  leaq -0x40(%rbp), %rsp
  popq %r10
  popq %r9
  popq %r8
  popq %rdi
  popq %rsi
transfer:
  popq %rdx
  popq %rcx
  popq %rax
  popq %rbp
  jmpq *%r10
)";

/// The search for a pair leaves by the line with '<' or by those with '>'.
constexpr StringLiteral SearchListing = R"(
  pushq %rax
  pushq %rcx
  pushq %rdx
  movq 0x2(%r11), %rdx
  cmpw $0xaeb, (%r11)
  cmoveq 0x4(%r11), %rdx
  movq %r10, %rcx
  addq %rdx, %rcx
  je @found
  PAIRS
probe:
  andq -0x8(%rax), %rcx
  cmpq (%rax,%rcx), %r10
  jne @next
  cmpq 0x8(%rax,%rcx), %rdx
  jne @next
found:
  popq %rdx
  popq %rcx
  popq %rax
 <retq
 >addq $0x8, %rsp
 >jmpq *%r11
next:
  cmpq $0x0, (%rax,%rcx)
  leaq 0x10(%rcx), %rcx
  jne @probe
  movq 0x18(%rsp), %rdx
  pushq %rbp
  movq %rsp, %rbp
  pushq %rsi
  pushq %rdi
  pushq %r8
  pushq %r9
  pushq %r11
  andq $-0x10, %rsp
  movq %r10, %rdi
  negq %rdi
  movq %r11, %rsi
  callq @cfi_return_violation
  leaq -0x28(%rbp), %rsp
  popq %r11
  popq %r9
  popq %r8
  popq %rdi
  popq %rsi
  popq %rbp
  jmp @found
)";

/// Only the loader may give the pool members.
static bool isEmptyPool(const Binary &B, uint64_t Pool) {
  constexpr uint64_t Word = sizeof(uint64_t);
  uint64_t Table = B.read<uint64_t>(Pool).value_or(0);
  return B.isReadOnly(Pool, Word) && B.isReadOnly(Table - Word, 2 * Word) &&
         B.read<uint64_t>(Table - Word) == 0U && B.read<uint64_t>(Table) == 0U;
}

Guard GuardMatcher::routine(const Symbol &S, uint64_t Pairs) const {
  Cursor C(B, D, S.Start);
  StringMap<uint64_t> Labels;
  for (StringRef Name : {"cfi_violation", "cfi_return_violation"})
    if (const Symbol *Handler = B.symbolNamed(Name))
      Labels[Name] = Handler->Start;
  std::vector<std::pair<Instruction, StringRef>> Branches;
  std::optional<bool> HasPool;

  for (StringRef Line : split(
           (S.Name == MissSymbol ? MissListing : SearchListing).trim(), '\n')) {
    Line = Line.trim();
    if (Line.consume_front("+")) {
      if (!HasPool)
        HasPool = D.text(C.peek()) == Line;
      if (!*HasPool)
        continue;
    }
    if ((Line.consume_front("<") && S.Name != ReturnSearch) ||
        (Line.consume_front(">") && S.Name != JumpSearch))
      continue;
    auto [Mnemonic, Label] = Line.split('@');
    if (Line.consume_back(":")) {
      Labels[Line] = C.peek().Start;
    } else if (Line.consume_front("?")) {
      if (D.text(C.peek()) == Line)
        C.take();
    } else if (Line == "POOL") {
      const Instruction &I = C.peek();
      C.expect(I.Opcode == "MOV64rm" && I.reg(0) == "RAX" &&
                   isEmptyPool(B, I.fixedAddress(1).value_or(0)),
               "a load of an empty table from a read-only cfi_pool");
    } else if (Line == "PAIRS") {
      C.expect(uses(C.peek(), "MOV64rm", Pairs, "RAX"),
               "a load of the policy's table of pairs");
    } else if (!Label.empty()) {
      C.G.OwnBranches.push_back(C.peek().Start);
      bool Matches = StringRef(D.text(C.peek())).starts_with(Mnemonic);
      Branches.push_back(
          {C.expect(Matches, "'" + Mnemonic.rtrim() + "'"), Label});
      if (Mnemonic == "callq " && C.peek().Opcode == "MOV64ri" &&
          C.peek().reg(0) == "R11")
        C.take();
    } else if (Line.starts_with("jmpq *") || Line == "retq") {
      C.G.Transfers.push_back(C.expect(Line).Start);
    } else {
      C.expect(Line);
    }
  }
  for (const auto &[Branch, Label] : Branches)
    if (Branch.target() != Labels.lookup(Label))
      C.fail("the branch at " + B.place(Branch.Start) + " must go to '" +
             Label + "'");
  return C.G;
}

/// Audit rejects a guard in which instructions overlap, so any choice will do.
Instruction GuardMatcher::before(const Instruction &I) const {
  auto Starts = Code.endingAt(I.Start);
  return Starts.empty() ? Instruction() : D.at(Starts.front());
}

std::optional<Guard> GuardMatcher::switchJump(const Instruction &Jump) const {
  // The instruction after the bounds check, and what it says of the table.
  Instruction First = Jump;
  StringRef Index;
  uint64_t Table, EntrySize;
  if (Jump.Opcode == "JMP64m") {
    Memory M = Jump.memory(0);
    if (!(M == Memory{"", 8, M.Index, M.Displacement, ""}))
      return std::nullopt;
    Index = M.Index;
    Table = M.Displacement;
    EntrySize = 8;
  } else {
    Instruction Add = before(Jump), Load = before(Add);
    First = before(Load);
    if (D.text(Jump) != "jmpq *%r10" || D.text(Add) != "addq %r11, %r10" ||
        Load.Opcode != "MOVSX64rm32" || Load.reg(0) != "R10" ||
        First.Opcode != "LEA64r" || First.reg(0) != "R11" ||
        !First.fixedAddress(1))
      return std::nullopt;
    Index = Load.memory(1).Index;
    if (Index == "R11" || !(Load.memory(1) == Memory{"R11", 4, Index, 0, ""}))
      return std::nullopt;
    Table = *First.fixedAddress(1);
    EntrySize = 4;
  }

  Instruction Branch = before(First), Compare = before(Branch);
  if (!branchesIf(Branch, AboveOrEqual) || !comparesImmediate(Compare, Index) ||
      immediate(Compare) <= 0) {
    Guard G;
    G.Problem = "no 'cmpq $N, %" + Index.lower() + "; jae' bounds its index";
    return G;
  }
  Cursor C(B, D, Compare.Start);
  C.G.Size = Jump.end() - Compare.Start;
  C.G.Table = {Table, immediate(Compare) * EntrySize};
  if (!B.isReadOnly(Table, C.G.Table.Size)) {
    C.fail("its table of " + Twine(immediate(Compare)) + " entries at " +
           B.place(Table) + " is not all read-only");
    return C.G;
  }
  for (uint64_t At = Table; At < C.G.Table.end(); At += EntrySize)
    C.G.Cases.push_back(EntrySize == 8 ? *B.read<uint64_t>(At)
                                       : Table + *B.read<int32_t>(At));
  return C.G;
}

std::optional<Guard> GuardMatcher::movableEntry(const Instruction &Call) const {
  if (B.sectionAt(Call.Start)->Name != RERAND_ENTER_SECTION)
    return std::nullopt;
  constexpr unsigned Length = 5;
  Instruction First = Call;
  for (unsigned I = 1; I < Length; ++I)
    First = before(First);
  if (!First)
    return std::nullopt;

  Cursor C(B, D, First.Start);
  C.expect("andl $" + hex(RERAND_TABLE_MASK) + ", %r10d");
  const Section *Image = B.sectionNamed(RERAND_IMAGE_SECTION);
  uint64_t Table = Image ? Image->Start + offsetof(rerand_image, ri_table) : 0;
  C.expect(Image && uses(C.peek(), "MOV64rm", Table, "RAX") &&
               B.isReadOnly(Table, sizeof(uint64_t)),
           "a load of the table's address from the read-only image");
  uint64_t Body =
      C.peek().Opcode == "LEA64r" ? C.peek().fixedAddress(1).value_or(0) : 0;
  C.expect(uses(C.peek(), "LEA64r", Body, "R11") && Code.sizeAt(Body) &&
               B.isFunctionEntry(Body) &&
               B.sectionAt(Body)->Name == RERAND_TEXT_SECTION,
           "a 'leaq' of a movable function");
  C.expect("addq (%rax,%r10), %r11");
  C.expect("callq *%r11");
  C.G.Cases.push_back(Body);
  return C.G;
}

} // namespace cfi::verify
