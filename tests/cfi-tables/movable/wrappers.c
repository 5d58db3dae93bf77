// SPDX-License-Identifier: BSD-2-Clause
// A function that can be reached from outside leaves its name, its address and
// its CFI prefix to a wrapper, which forwards every argument.
//
// clang-format off
// RUN: %cc %s -o %t.o
// RUN: llvm-objdump -t %t.o | FileCheck %s --check-prefix=SYMBOL
// RUN: llvm-nm %t.o | not grep -E ' helper(\.enter)?$'
// RUN: llvm-objdump -dr -j .text %t.o | FileCheck %s --check-prefix=CODE
// RUN: llvm-objdump -r -j .rela.data %t.o | grep 'R_X86_64_64 *\.text+'
// RUN: llvm-objdump -dr -j .rerand.enter %t.o | FileCheck %s --check-prefix=ENTER

// SYMBOL-DAG: l F .text {{.*}} callback{{$}}
// SYMBOL-DAG: l F .rerand.text {{.*}} callback.movable
// SYMBOL-DAG: g F .text {{.*}} exported{{$}}
// SYMBOL-DAG: g F .rerand.text {{.*}} .hidden exported.movable
// SYMBOL-DAG: l F .rerand.text {{.*}} helper.movable

// The index precedes the wrapper, and the struct's five words are passed on.
// CODE:         <__cfi_index.{{.*}}>:
// CODE:         <callback>:
// CODE:         R_X86_64_PLT32 rerand_enter
// CODE-COUNT-5: pushq
// CODE:         R_X86_64_PLT32 .rerand.enter
// CODE:         R_X86_64_PLT32 rerand_leave

// ENTER:      <callback.enter>:
// ENTER-NEXT: andl $0x7f, %r10d
// ENTER-NEXT: leaq (%rip), %r11
// ENTER-NEXT: R_X86_64_PC32 __rerand_image-0x4
// ENTER-NEXT: movq (%r11,%r10,8), %r10
// ENTER-NEXT: leaq (%rip), %r11
// ENTER-NEXT: R_X86_64_PC32 .rerand.text
// ENTER-NEXT: addq %r10, %r11
// ENTER-NEXT: jmpq *%r11

struct large {
  long words[5];
};

static long callback(struct large value, signed char i) {
  return value.words[i];
}

long (*hook)(struct large, signed char) = callback;

__attribute__((noinline)) static int helper(int x) { return x * x; }

int exported(int x) { return helper(x) + 1; }
