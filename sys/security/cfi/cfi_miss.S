/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Where a thunk goes when the target is not in its home slot.  On entry %r10
 * is the target, %r11 the set, and the call's arguments are all in place.
 * An admitted target stays in %r10 from the comparison to the jump.
 */

#include "cfi_format.h"

	.text
	.p2align 4
	.globl	__cfi_miss
#ifndef _KERNEL
	.hidden	__cfi_miss
#endif
	.type	__cfi_miss, @function
__cfi_miss:
	CFI_PUSH_RBP
	movq	%rsp, %rbp
	pushq	%rax
	pushq	%rcx
	pushq	%rdx
	testq	%r10, %r10		/* would match a hole */
	jz	.Lviolation
	movq	CFI_SET_TABLE(%r11), %rax
	movl	CFI_TABLE_MASK(%rax), %edx
	movl	CFI_INDEX_OFFSET(%r10), %ecx
.Lprobe:
	andl	CFI_TABLE_MASK(%rax), %ecx
	cmpq	(%rax,%rcx), %r10
	je	.Ltransfer
	addl	$8, %ecx
	subl	$8, %edx
	jae	.Lprobe

#ifdef _KERNEL
	/* The pool's members have no index, and are placed by address. */
	testb	$CFI_SET_FOREIGN, CFI_SET_FLAGS(%r11)
	jz	.Lviolation
	movq	cfi_pool+CFI_SET_TABLE(%rip), %rax
	movl	CFI_TABLE_MASK(%rax), %edx
	movl	%r10d, %ecx
	shrl	%ecx
.Lprobe_pool:
	andl	CFI_TABLE_MASK(%rax), %ecx
	cmpq	(%rax,%rcx), %r10
	je	.Ltransfer
	addl	$8, %ecx
	subl	$8, %edx
	jae	.Lprobe_pool
#endif

.Lviolation:
	pushq	%rsi
	pushq	%rdi
	pushq	%r8
	pushq	%r9
	pushq	%r10
	andq	$-16, %rsp
#ifndef _KERNEL
	subq	$512, %rsp
	fxsave	(%rsp)
#endif
	movq	%r11, %rdi
	movq	%r10, %rsi
	movq	8(%rbp), %rdx
	call	cfi_violation
#ifndef _KERNEL
	fxrstor	(%rsp)
#endif
	leaq	-64(%rbp), %rsp
	popq	%r10
	popq	%r9
	popq	%r8
	popq	%rdi
	popq	%rsi

.Ltransfer:
	popq	%rdx
	popq	%rcx
	popq	%rax
	popq	%rbp
	jmp	*%r10
	.size	__cfi_miss, . - __cfi_miss

	.section .note.GNU-stack, "", @progbits
