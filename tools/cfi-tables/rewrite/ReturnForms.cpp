//===- ReturnForms.cpp - The code of markers and return checks ------------===//
// SPDX-License-Identifier: BSD-2-Clause

#include "rewrite/ReturnForms.h"
#include "rewrite/Retpoline.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace cfi {

static void append(std::string &Code, uint64_t Word) {
  Code.resize(Code.size() + sizeof(Word));
  support::endian::write64le(&Code[Code.size() - sizeof(Word)], Word);
}

ReturnCheck::ReturnCheck(ReturnForm Form, Node Own, Node Likeliest)
    : Callee(ReturnMiss) {
  switch (Form) {
  case ReturnForm::Plain:
    Before = "\x4c\x8b\x1c\x24"; // movq (%rsp), %r11
    After = "\xc3";              // ret
    break;
  case ReturnForm::Jump:
  case ReturnForm::Retpoline:
    Before = "\x41\x5b"; // popq %r11
    Callee = JumpMiss;
    After = Form == ReturnForm::Retpoline ? retpolineJump(11)
                                          : "\x41\xff\xe3"; // jmp *%r11
    break;
  case ReturnForm::KeepsR10:
    Before = "\x41\x52"              // pushq %r10
             "\x4c\x8b\x5c\x24\x08"; // movq 8(%rsp), %r11
    After = "\x41\x5a\xc3";          // popq %r10; ret
    break;
  case ReturnForm::Transparent:
    Before = "\x9c\x41\x52\x41\x53"     // pushfq; pushq %r10; pushq %r11
             "\x4c\x8b\x5c\x24\x18";    // movq 24(%rsp), %r11
    After = "\x41\x5b\x41\x5a\x9d\xc3"; // popq %r11; popq %r10; popfq; ret
    break;
  }
  // Only the search tells the two kinds of marker apart.
  FixedBytes = Before.size() + 2;
  if (Form != ReturnForm::Transparent) {
    Before += "\x49\xba"; // movabsq $-Likeliest, %r10
    append(Before, -Likeliest);
    // A right guess takes no branch.
    Before += "\x4d\x03\x53\x02" // addq 2(%r11), %r10
              "\x75";            // jne past the first way out
    Before += char(After.size()) + After;
  }
  Before += "\x49\xba"; // movabsq $-Own, %r10
  OwnAt = Before.size();
  append(Before, -Own);
}

std::string marker(Node Label, bool Skipped) {
  std::string Code = Skipped ? "\xeb\x0a" : ""; // jmp past the label
  Code += "\x49\xbb";                           // movabsq $Label, %r11
  append(Code, Label);
  return Code;
}

std::string leadDirective(Node From, Node To) {
  return formatv(
      ".pushsection {0},\"\",@progbits; .quad {1}, {2}; .popsection\n",
      LeadsSection, From, To);
}

std::optional<Node> thunkLabel(StringRef Symbol) {
  if (Node Label; Symbol.starts_with(ThunkPrefix) &&
                  !Symbol.rsplit('.').second.getAsInteger(16, Label))
    return Label;
  return std::nullopt;
}

void findChecks(StringRef Code,
                function_ref<void(size_t, ReturnForm, Node)> Visit) {
  for (ReturnForm Form :
       {ReturnForm::Plain, ReturnForm::Jump, ReturnForm::Retpoline,
        ReturnForm::KeepsR10, ReturnForm::Transparent}) {
    ReturnCheck Blank(Form, 0, 0);
    StringRef Start = StringRef(Blank.Before).take_front(Blank.FixedBytes);
    for (size_t At = Code.find(Start);
         At != StringRef::npos && Code.size() - At >= Blank.Before.size();
         At = Code.find(Start, At + 1)) {
      Node Own = -support::endian::read64le(&Code.data()[At + Blank.OwnAt]);
      if (Code.substr(At).starts_with(ReturnCheck(Form, Own, Own).Before))
        Visit(At, Form, Own);
    }
  }
}

} // namespace cfi
