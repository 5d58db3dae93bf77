// SPDX-License-Identifier: BSD-2-Clause
// A function that can be reached from outside leaves its name, its address and
// its CFI prefix to a wrapper. calls.test runs wrappers.
//
// clang-format off
// RUN: %cc %s -o %t.o
// RUN: llvm-objdump -t %t.o | FileCheck %s --check-prefix=SYMBOL
// RUN: llvm-nm %t.o | not grep ' helper$'
// RUN: llvm-objdump -dr -j .rerand.enter %t.o | FileCheck %s --check-prefix=CODE
// RUN: llvm-objdump -r -j .rela.data %t.o | grep 'R_X86_64_64 *\.rerand.enter+'

// SYMBOL-DAG: l F .rerand.enter {{.*}} callback{{$}}
// SYMBOL-DAG: l F .rerand.text {{.*}} callback.movable
// SYMBOL-DAG: g F .rerand.enter {{.*}} exported{{$}}
// SYMBOL-DAG: g F .rerand.text {{.*}} .hidden exported.movable
// SYMBOL-DAG: l F .rerand.text {{.*}} helper.movable

// The index precedes the wrapper, and only the struct's five words are copied.
// CODE:         <__cfi_index.{{.*}}>:
// CODE:         <callback>:
// CODE:         pushq $0x0
// CODE-NEXT:    pushq 0x30(%rbp)
// CODE-COUNT-4: pushq
// CODE-NEXT:    andl $0x7f3f8, %r10d
// CODE:         R_X86_64_PC32 .rerand.text
// CODE:         callq *%r11

struct large {
  long words[5];
};

static long callback(struct large value, signed char i) {
  return value.words[i];
}

long (*hook)(struct large, signed char) = callback;

__attribute__((noinline)) static int helper(int x) { return x * x; }

int exported(int x) { return helper(x) + 1; }
