//===- Got.cpp - The GOT and PLT of one part of a module ------------------===//
// SPDX-License-Identifier: BSD-2-Clause
//
// The kernel's linker makes neither, so they are made here, out of relocations
// that it does know. A stub changes no register, so it can also lead to a CFI
// thunk or to the search that a check falls back on.
//
//===----------------------------------------------------------------------===//

#include "link/Got.h"

#include "rewrite/Retpoline.h"

using namespace cfi;
using namespace llvm;
using namespace llvm::ELF;

/// A displacement counts from the end of its instruction.
constexpr int64_t DisplacementSize = 4;

// Each starts with an instruction that reads the slot.
constexpr uint64_t SlotOperand = 2;
constexpr auto PlainStub =
    StringLiteral::withInnerNUL("\xff\x25\0\0\0\0" // jmpq *slot(%rip)
                                "\xcc\xcc");
constexpr auto RetpolineStub = StringLiteral::withInnerNUL(
    "\xff\x35\0\0\0\0"             //    pushq slot(%rip)
    "\xe8\x07\0\0\0"               //    call 2f
    "\xf3\x90\x0f\xae\xe8\xeb\xf9" // 1: pause; lfence; jmp 1b
    "\x48\x8d\x64\x24\x08\xc3");   // 2: leaq 8(%rsp), %rsp; ret

static Got::Rela relativeTo(Got::Rela R, unsigned Symbol, int64_t Addend) {
  R.setSymbolAndType(Symbol, R_X86_64_PC32, false);
  R.r_addend = Addend;
  return R;
}

Got::Got(MovableObject &Object, unsigned SlotSection, unsigned StubSection)
    : Object(Object), SlotSection(SlotSection), StubSection(StubSection),
      Retpoline(any_of(Object.Symbols, [](const MovableObject::Symbol &S) {
        return S.Name == RetpolineSymbol;
      })) {}

bool Got::isUsedBy(const Rela &R) {
  return is_contained(
      {R_X86_64_GOTPCREL, R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX},
      R.getType(false));
}

uint64_t Got::slotFor(Address Target) {
  std::string &Contents = Object.Sections[SlotSection].Contents;
  auto [It, IsNew] = Slots.try_emplace(Target, Contents.size());
  if (IsNew) {
    Object.relocate(SlotSection, Contents.size(), R_X86_64_64, Target.first,
                    Target.second);
    Contents.append(sizeof(uint64_t), '\0');
  }
  return It->second;
}

Got::Rela Got::load(unsigned Section, const Rela &R, bool Near) {
  constexpr char Mov = '\x8b', Lea = '\x8d';
  // Only this type promises an opcode and a ModRM byte just before the place.
  if (Near && R.getType(false) == R_X86_64_REX_GOTPCRELX &&
      R.r_addend == -DisplacementSize) {
    if (char &Opcode = Object.Sections[Section].Contents[R.r_offset - 2];
        Opcode == Mov) {
      Opcode = Lea;
      return relativeTo(R, R.getSymbol(false), R.r_addend);
    }
  }
  return relativeTo(R, Object.startOf(SlotSection),
                    slotFor({R.getSymbol(false), 0}) + R.r_addend);
}

Got::Rela Got::branch(const Rela &R) {
  Address Target{R.getSymbol(false), R.r_addend + DisplacementSize};
  std::string &Code = Object.Sections[StubSection].Contents;
  auto [It, IsNew] = Stubs.try_emplace(Target, Code.size());
  if (IsNew) {
    Object.relocate(StubSection, Code.size() + SlotOperand, R_X86_64_PC32,
                    Object.startOf(SlotSection),
                    slotFor(Target) - DisplacementSize);
    Code += Retpoline ? RetpolineStub : PlainStub;
  }
  return relativeTo(R, Object.startOf(StubSection),
                    It->second - DisplacementSize);
}
