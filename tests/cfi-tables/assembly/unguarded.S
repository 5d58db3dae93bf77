// SPDX-License-Identifier: BSD-2-Clause
// A rule leaves one symbol's transfers alone, even within a shared macro.
//
// RUN: echo 'unguarded gate "calls firmware"' > %t.rules
// RUN: cfi-tables cc --rules=%t.rules -c %s -o %t.o
// RUN: llvm-objdump -dr --no-show-raw-insn %t.o | FileCheck %s

	.macro	GO
	call	*%rdi
	.endm

// CHECK-LABEL: <gate>:
// CHECK-NEXT:  callq *%rdi
// CHECK-LABEL: <inside_gate>:
// CHECK-NEXT:  callq *%rdi
	.globl	gate
gate:
	GO
inside_gate:
	GO
	ret
	.size	gate, . - gate

// CHECK-LABEL: <after_gate>:
// CHECK-NEXT:  movq %rdi, %r10
// CHECK-NEXT:  callq
// CHECK-NEXT:    __cfi_call.
after_gate:
	GO
	ret
