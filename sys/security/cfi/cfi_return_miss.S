/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Where a return's check goes when the marker is not the likeliest.  On entry
 * %r11 is the return address and %r10 the check's own label, negated.  Only
 * %r10 and the flags change.
 */

#include "cfi_returns.h"

	.macro	search name, leave
	.p2align 4
	.globl	\name
#ifndef _KERNEL
	.hidden	\name
#endif
	.type	\name, @function
\name:
	pushq	%rax
	pushq	%rcx
	pushq	%rdx
	movq	CFI_MARKER_LABEL(%r11), %rdx
	cmpw	$CFI_SKIPPED_MARKER, (%r11)
	cmoveq	CFI_SKIPPED_MARKER_LABEL(%r11), %rdx
	movq	%r10, %rcx
	addq	%rdx, %rcx
	jz	3f			/* its own label */
	movq	cfi_returns(%rip), %rax
1:	andq	CFI_PAIRS_MASK(%rax), %rcx
	cmpq	(%rax,%rcx), %r10
	jne	2f
	cmpq	CFI_PAIR_SITE(%rax,%rcx), %rdx
	jne	2f
3:	popq	%rdx
	popq	%rcx
	popq	%rax
	\leave
2:	cmpq	$0, (%rax,%rcx)
	leaq	CFI_PAIR_SIZE(%rcx), %rcx
	jne	1b

	movq	24(%rsp), %rdx
	CFI_PUSH_RBP
	movq	%rsp, %rbp
	pushq	%rsi
	pushq	%rdi
	pushq	%r8
	pushq	%r9
	pushq	%r11
	andq	$-16, %rsp
	movq	%r10, %rdi
	negq	%rdi
	movq	%r11, %rsi
	call	cfi_return_violation
	leaq	-40(%rbp), %rsp
	popq	%r11
	popq	%r9
	popq	%r8
	popq	%rdi
	popq	%rsi
	popq	%rbp
	jmp	3b
	.size	\name, . - \name
	.endm

	.macro	jump
	addq	$8, %rsp
	jmp	*%r11
	.endm

	.text
	search	__cfi_return_miss, ret
	/* For a check that has popped its target, which then stays in %r11. */
	search	__cfi_jump_miss, jump

	.section .note.GNU-stack, "", @progbits
