// SPDX-License-Identifier: BSD-2-Clause
// Each expansion of a macro gets the guard of its own set.
//
// RUN: cfi-tables cc -c %s -o %t.o
// RUN: llvm-objdump -dr --no-show-raw-insn %t.o | FileCheck %s \
// RUN:   --implicit-check-not='*' --implicit-check-not=never

	.macro	DISPATCH slot, wanted=1
	.if	\wanted
1:	call	*\slot(%rip)
	.endif
	.endm

// CHECK: __cfi_call.first.
// CHECK: __cfi_call.second.
// CHECK: __cfi_call.third.
// CHECK: __cfi_call.fourth.
// CHECK: __cfi_call.fourth.
	.globl	f
f:
	DISPATCH never, 0
	.irp	name, first, second
	DISPATCH \name
	.endr
	DISPATCH never, 0
	DISPATCH third
	.rept	2
	call	*fourth(%rip)
	.endr
	ret
