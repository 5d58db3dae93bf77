/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The one routine that visits user mode's tables without going to user mode,
 * for processors with PCID but no INVPCID.  An NMI would save the registers
 * where those tables show them, so none may point into the kernel.
 */

#include "kaiser_internal.h"

	.section .text.entry, "ax", @progbits
	.p2align 4
	.globl	kaiser_invalidate
	.type	kaiser_invalidate, @function
kaiser_invalidate:
	pushfq
	cli
	movq	%rbp, %rax	/* kinst would probe a function that pushes it */
	.irp	saved, rax, rbx, r12, r13, r14, r15
	pushq	%\saved
	.endr
	movq	%rsp, %gs:KAISER_PC_SCRATCH_RSP
	.irp	unused, eax, ebx, ebp, esp, r8d, r9d, r10d, r11d, r12d, r13d, r14d, r15d
	xorl	%\unused, %\unused
	.endr
	movq	%rdi, %cr3
1:	invlpg	(%rdx)
	addq	$4096, %rdx
	cmpq	%rcx, %rdx
	jb	1b
	movq	%rsi, %cr3
	movq	%gs:KAISER_PC_SCRATCH_RSP, %rsp
	.irp	saved, r15, r14, r13, r12, rbx, rax
	popq	%\saved
	.endr
	movq	%rax, %rbp
	popfq
	ret
	.size	kaiser_invalidate, . - kaiser_invalidate

	.section .note.GNU-stack, "", @progbits
