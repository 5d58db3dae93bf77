// SPDX-License-Identifier: BSD-2-Clause
// A switch that covers every value traps on another, and stays in its body.
//
// RUN: %cc --returns=ret %s -o %t.o && %ld --returns=ret %t.o -o %t.ko
// RUN: llvm-objdump -d --disassemble-symbols=pick.movable %t.o | FileCheck %s
//
// CHECK: jmpq *%r10
// CHECK: ud2

void a(void), b(void), c(void), d(void), e(void);

void pick(unsigned x) {
  switch (x) {
  case 0: a(); break;
  case 1: b(); break;
  case 2: c(); break;
  case 3: d(); break;
  case 4: e(); break;
  default: __builtin_unreachable();
  }
}
