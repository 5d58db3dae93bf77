// SPDX-License-Identifier: BSD-2-Clause
// A guard needs %r10 and %r11. Where they are live after a call, it saves them.
//
// RUN: cfi-tables cc %s -o %t
// RUN: %t
// RUN: llvm-objdump -d --no-show-raw-insn %t | FileCheck %s

	.globl	main
	.type	main, @function
main:
	leaq	preserves_all(%rip), %rax
	pushq	%rax
	movl	$40, %r10d
	movl	$2, %r11d
	call	*(%rsp)
	jmp	1f
	ud2
1:	popq	%rax
	leal	-42(%r10,%r11), %eax
	ret

	.type	preserves_all, @function
preserves_all:
	ret

// CHECK-LABEL: <leave_interrupt>:
// CHECK:       callq {{.*}}__cfi_call.
// CHECK-NEXT:  movabsq {{.*}}, %r11
// CHECK-NEXT:  popq %r10
// CHECK-NEXT:  popq %r11
// CHECK-NEXT:  iretq
	.type	leave_interrupt, @function
leave_interrupt:
	call	*%rax
	iretq

// CHECK-LABEL: <overwrites_both>:
// CHECK-NEXT:  movq %rax, %r10
// CHECK-NEXT:  callq {{.*}}__cfi_call.
// CHECK-NEXT:  movabsq {{.*}}, %r11
// CHECK-NEXT:  xorl
	.type	overwrites_both, @function
overwrites_both:
	call	*%rax
	xorl	%r10d, %r10d
	movq	%rax, %r11
	iretq

	.section .note.GNU-stack, "", @progbits
