// SPDX-License-Identifier: BSD-2-Clause
// A local static's name does not hide the rest of a variadic function.
//
// RUN: %cc %s -o %t.o
// RUN: llvm-objdump -t %t.o | FileCheck %s

// CHECK-DAG: O {{.*}} report.va{{$}}
// CHECK-DAG: F .rerand.enter {{.*}} report.0va{{$}}

int format(const char *, __builtin_va_list, char *);

int report(const char *text, ...) {
  static char va[8];
  __builtin_va_list list;
  __builtin_va_start(list, text);
  int length = format(text, list, va);
  __builtin_va_end(list);
  return length;
}
