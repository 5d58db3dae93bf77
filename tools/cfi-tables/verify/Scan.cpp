//===- Scan.cpp - Finds the instructions of a binary ----------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// Assembly keeps tables and strings in .text, where a plain sweep would find
// indirect jumps that nothing can execute. So bytes count as code if
//
//  - they lie in a function that has a size, or in a section of only code;
//  - or control can flow to them from such code, from any symbol but an object,
//    or from an address that code or data mentions outside all of these;
//  - or control can flow to them from a call that has a marker.
//
// A branch into the middle of an instruction starts a second, overlapping
// stream. What remains has no name and no reference, and a guarded transfer
// cannot reach it, since tables hold only symbols and known instructions.

#include "verify/Scan.h"

#include "security/rerand/rerand_format.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace cfi::verify {

/// Whether the section is the linker's or the compiler's alone, or has no
/// symbol to tell code from data.
static bool isAllCode(const Binary &B, const Section &S) {
  return S.Name == ".plt" || S.Name == ".iplt" ||
         S.Name == RERAND_TEXT_SECTION || !B.lastSymbol(S.end() - 1);
}

Scan::Scan(const Binary &B, const Decoder &D) : B(B), D(D) {
  for (const Section &S : B.sections()) {
    Sizes.emplace_back(S.Executable ? S.Size : 0);
    if (!S.Executable)
      continue;
    if (!Text.Size)
      Text.Start = S.Start;
    Text.Size = S.end() - Text.Start;
  }

  for (uint64_t Pointer : B.pointers())
    noteAddress(Pointer);
  for (const Section &S : B.sections())
    if (S.Executable && isAllCode(B, S))
      sweep(S);
  for (const Symbol &S : B.symbols()) {
    if (S.Kind == Symbol::Function)
      sweep(S);
    if (S.Kind != Symbol::Object)
      Pending.push_back(S.Start);
  }
  Pending.push_back(B.entry());
  drain();
  for (const Section &S : B.sections())
    if (S.Executable)
      findNamelessCalls(S);
  drain();
  sort(Indirect);
  sort(Privileged);
  sort(Returns);
}

void Scan::drain() {
  while (!Pending.empty()) {
    uint64_t Address = Pending.back();
    Pending.pop_back();
    visit(Address);
  }
}

/// A weak function that another replaces loses its name, but a return can still
/// reach the markers in it.
void Scan::findNamelessCalls(const Section &S) {
  constexpr size_t CallSize = 5;
  StringRef Code = toStringRef(S.Bytes);
  for (size_t At = Code.find('\xbb', CallSize + 1); At != StringRef::npos;
       At = Code.find('\xbb', At + 1)) {
    if (Code[At - 1] != '\x49')
      continue;
    StringRef Before = Code.take_front(At - 1);
    Before.consume_back("\xeb\x0a");
    if (Before.size() < CallSize || Before.take_back(CallSize)[0] != '\xe8')
      continue;
    uint64_t Call = S.Start + Before.size() - CallSize;
    if (sizeAt(Call))
      continue;
    const Symbol *Owner = B.owner(Call);
    uint64_t Callee = D.at(Call).target().value_or(0);
    if ((!Owner || !Owner->contains(Call)) &&
        (Text.contains(Callee) || B.importAt(Callee)))
      Pending.push_back(Call);
  }
}

uint8_t *Scan::cell(uint64_t Address) {
  const Section *S = B.sectionAt(Address);
  if (!S || !S->Executable)
    return nullptr;
  return &Sizes[S - B.sections().data()][Address - S->Start];
}

unsigned Scan::sizeAt(uint64_t Address) const {
  const uint8_t *Size = const_cast<Scan *>(this)->cell(Address);
  return Size ? *Size : 0;
}

SmallVector<uint64_t, 1> Scan::endingAt(uint64_t Address) const {
  SmallVector<uint64_t, 1> Starts;
  for (unsigned Size = 1; Size <= LongestInstruction; ++Size)
    if (sizeAt(Address - Size) == Size)
      Starts.push_back(Address - Size);
  return Starts;
}

void Scan::sweep(Range Code) {
  for (uint64_t At = Code.Start; At < Code.end();) {
    At += std::max(visit(At), 1u);
    if (!Pending.empty() && Pending.back() == At && At < Code.end())
      Pending.pop_back();
  }
}

/// Decodes an instruction once, queues its successors and returns its size.
/// Flow ends at bytes that are none, as it does on the processor.
unsigned Scan::visit(uint64_t Address) {
  uint8_t *Size = cell(Address);
  if (!Size || *Size)
    return Size ? *Size : 0;
  Instruction I = D.at(Address);
  if (!I)
    return 0;
  *Size = I.Size;
  ++Instructions;
  if (I.isPrivileged())
    Privileged.push_back(Address);

  std::optional<uint64_t> Target = I.target();
  if (I.Desc->isCall())
    Calls.push_back({Address, Target.value_or(0), true});
  if (Target) {
    Branches.push_back({Address, *Target, I.Desc->isCall()});
    Pending.push_back(*Target);
  } else if (I.Desc->isCall() || I.Desc->isIndirectBranch()) {
    Indirect.push_back(Address);
  } else if (I.Opcode.starts_with("RET") || I.Opcode.starts_with("LRET")) {
    Returns.push_back(Address);
  } else {
    noteOperands(I);
  }
  if (I.fallsThrough())
    Pending.push_back(I.end());
  return I.Size;
}

/// Fault handlers and far returns resume at labels that may have no symbol.
void Scan::noteOperands(const Instruction &I) {
  std::optional<uint64_t> Address;
  if (I.Opcode == "LEA64r")
    Address = I.fixedAddress(1);
  else if (!B.isPositionIndependent() &&
           (I.Opcode == "MOV64ri" || I.Opcode == "MOV64ri32" ||
            I.Opcode == "MOV64mi32" || I.Opcode == "MOV32ri" ||
            I.Opcode == "PUSH64i32"))
    Address = I.imm(I.Inst.getNumOperands() - 1);
  if (!Address || !Text.contains(*Address))
    return;
  Mentions.push_back({I.Start, *Address});
  noteAddress(*Address);
}

void Scan::noteAddress(uint64_t Address) {
  if (!Text.contains(Address))
    return;
  const Symbol *Owner = B.owner(Address);
  if (!Owner || Owner->Kind == Symbol::Label || !Owner->contains(Address))
    Pending.push_back(Address);
}

} // namespace cfi::verify
