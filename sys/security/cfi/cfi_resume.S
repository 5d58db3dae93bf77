/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Holds an exception or interrupt that is taken in the kernel to the place
 * where it was taken.  Its entry makes a record, and its exit uses it up:
 *
 *	{ the address of the processor's frame | kind,  %rip }
 *
 * The records lie in a read-only hash table, searched onwards from a home slot.
 * A frame stays where it is while its thread sleeps or changes CPU, and nested
 * frames differ in address, so the scheduler need know nothing of this.  Only
 * the CPU that is on a frame's stack touches its record, so claiming a free
 * slot is the one step that must be atomic.
 *
 * Neither check uses %gs, which may still or already be the user's.
 * verify/State.cpp spells out __cfi_resume; change it there too.
 */

#include "cfi_state.h"

/* From a frame in %rdi to the offset of its home slot, unmasked, in %rcx. */
	.macro	home
	movq	%rdi, %rcx
	shrq	$3, %rcx
	imulq	$CFI_RECORD_FACTOR, %rcx, %rcx
	shrq	$CFI_RECORD_SHIFT, %rcx
	.endm

	.macro	slot
	andq	cfi_records+CFI_RECORDS_MASK(%rip), %rcx
	movq	cfi_records(%rip), %rdx
	addq	%rcx, %rdx
	.endm

/* %rsi keeps %cr0 as it was: this may have interrupted cfi_write(). */
	.macro	unprotect scratch
	movq	%cr0, %rsi
	movq	%rsi, \scratch
	andq	$~CFI_CR0_WP, \scratch
	movq	\scratch, %cr0
	.endm

/* What __cfi_resume_with pushes, with the word and the frame above it. */
#define WORD  40
#define FRAME 48

	.macro	depart
	movq	WORD(%rsp), %rax
	cmpq	$CFI_PROBE_DISTANCE, %rax
	jbe	1f
	movq	%rax, %cr3
1:	popq	%rdi
	popq	%rsi
	popq	%rdx
	popq	%rcx
	popq	%rax
	addq	$8, %rsp
	iretq
	.endm

	.macro	function name
	.p2align 4
	.globl	\name
	.type	\name, @function
\name:
	.endm

/* The departure may run on user mode's page tables. */
	.section .text.entry, "ax", @progbits

/* %rdi is a frame and its kind, and is lost.  Interrupts are off. */
function __cfi_entered
	pushq	%rax
	pushq	%rcx
	pushq	%rdx
	pushq	%rsi
	home
	unprotect %rax
1:	slot
	xorl	%eax, %eax
	lock cmpxchgq %rdi, (%rdx)
	je	2f
	addq	$CFI_RECORD_SIZE, %rcx
	xorq	%rdi, %rax
	cmpq	$CFI_FRAME_KINDS, %rax
	jae	1b
	movq	%rdi, (%rdx)		/* a debugger abandoned the last one here */
2:	andq	$-CFI_FRAME_KINDS, %rdi
	movq	(%rdi), %rax
	movq	%rax, CFI_RECORD_RIP(%rdx)
	movq	%rsi, %cr0
	popq	%rsi
	popq	%rdx
	popq	%rcx
	popq	%rax
	ret
	.size	__cfi_entered, . - __cfi_entered

/* In place of an iretq to the kernel. */
function __cfi_resume
	pushq	$0
	jmp	__cfi_resume_with
	.size	__cfi_resume, . - __cfi_resume

/*
 * The same, with a word below the frame: 0, CFI_PROBE_DISTANCE if the frame has
 * been moved, or else a %cr3 to leave with, which need not map the records.
 */
function __cfi_resume_with
	cli
	pushq	%rax
	pushq	%rcx
	pushq	%rdx
	pushq	%rsi
	pushq	%rdi
	leaq	FRAME(%rsp), %rdi
	cmpq	$CFI_PROBE_DISTANCE, WORD(%rsp)
	jne	2f
	addq	$CFI_PROBE_DISTANCE, %rdi
2:	home
	movq	cfi_records+CFI_RECORDS_MASK(%rip), %rsi
3:	slot
	movq	(%rdx), %rax
	xorq	%rdi, %rax
	cmpq	$CFI_FRAME_KINDS, %rax
	jb	4f
	addq	$CFI_RECORD_SIZE, %rcx
	subq	$CFI_RECORD_SIZE, %rsi
	jae	3b
	xorl	%edi, %edi
	jmp	__cfi_resume_stray

4:	movq	CFI_RECORD_RIP(%rdx), %rdi
	unprotect %rcx
	movq	$0, CFI_RECORD_RIP(%rdx)	/* it may be in moving code */
	movq	$0, (%rdx)
	movq	%rsi, %cr0
	movq	FRAME(%rsp), %rsi
	cmpq	%rsi, %rdi
	je	5f			/* where it was taken */
	cmpl	$CFI_FRAME_BREAKPOINT, %eax
	je	5f
	cmpl	$CFI_FRAME_FAULT, %eax
	jne	__cfi_resume_stray
	cmpq	$CFI_KERNBASE, %rsi
	jb	__cfi_resume_stray
	movabsq	$-CFI_RECOVERY_MARKER, %rax	/* negated, or this would be one */
	addq	(%rsi), %rax
	jne	__cfi_resume_stray
5:	depart
	.size	__cfi_resume_with, . - __cfi_resume_with

/* %rdi is where the frame was taken, or 0 if that was not in the kernel. */
	.type	__cfi_resume_stray, @function
__cfi_resume_stray:
	movq	FRAME(%rsp), %rsi
	pushq	%r8
	pushq	%r9
	pushq	%r10
	pushq	%r11
	cld
	cmpq	$CFI_PROBE_DISTANCE, 32+WORD(%rsp)
	ja	2f
	call	cfi_frame_violation
	jmp	3f

	/*
	 * An exit with a %cr3 is from the top of an interrupt stack, and has put
	 * back a %gs that may be the user's.  Above the frame lie the pcpu's
	 * address and, if this is one of KAISER's small stacks, a roomy one's.
	 */
2:	movl	$CFI_MSR_GSBASE, %ecx
	rdmsr
	pushq	%rax
	pushq	%rdx
	pushq	%rbx
	movq	%rsp, %rbx
	movl	56+FRAME+CFI_TOP_PCPU(%rsp), %eax
	movl	56+FRAME+CFI_TOP_PCPU+4(%rsp), %edx
	wrmsr
	movq	56+FRAME+CFI_TOP_OTHER(%rsp), %rax
	testq	%rax, %rax
	cmovnzq	%rax, %rsp
	call	cfi_frame_violation
	movq	%rbx, %rsp
	popq	%rbx
	popq	%rdx
	popq	%rax
	movl	$CFI_MSR_GSBASE, %ecx
	wrmsr
3:	popq	%r11
	popq	%r10
	popq	%r9
	popq	%r8
	depart
	.size	__cfi_resume_stray, . - __cfi_resume_stray

	.section .note.GNU-stack, "", @progbits
