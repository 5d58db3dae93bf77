// SPDX-License-Identifier: BSD-2-Clause
// What the kernel needs in order to count out a call that never returns.
//
// clang-format off
// RUN: %cc -fno-omit-frame-pointer --wrappers-only %s -o %t.o
// RUN: llvm-objdump -dr -j .rerand.text %t.o | FileCheck %s --check-prefix=MOVED
// RUN: llvm-objdump -dr -j .text %t.o | FileCheck %s --check-prefix=FIXED

int setjmp(long *) __attribute__((returns_twice));
void longjmp(long *, int) __attribute__((noreturn));
void may_exit(void);

// MOVED-LABEL: <last.movable>:
// MOVED-NOT:   jmp
// MOVED:       callq
// MOVED-NEXT:  may_exit
void last(void) { may_exit(); }

// MOVED-LABEL: <catch.movable>:
// MOVED:       R_X86_64_PLT32 setjmp
// MOVED:       R_X86_64_PLT32 rerand_setjmp_returned
int catch(long *buffer) { return setjmp(buffer); }

// MOVED-LABEL: <throw.movable>:
// MOVED-NOT:   rerand_longjmp
// FIXED:       <longjmp.0fixed>:
// FIXED-NEXT:  pushq %rbp
// FIXED:       R_X86_64_PLT32 rerand_longjmp
// FIXED:       R_X86_64_PLT32 longjmp
void throw(long *buffer) { longjmp(buffer, 1); }
