/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The descriptor tables that the processor uses, and the few routines around
 * wrmsr and sysretq that C cannot express.
 */

#include "cfi_state.h"

	.macro	begin name, type
	.globl	\name
	.type	\name, @\type
\name:
	.endm

	.section .rodata.cfi_sealed, "a"

	.p2align 12
begin cfi_idt, object
	.zero	CFI_IDT_SIZE
	.size	cfi_idt, . - cfi_idt

begin cfi_gdts, object
	.set	.Loffset, 0
	.rept	CFI_GDTS
	.zero	CFI_GDT_REGISTER
	.short	CFI_GDT_ENTRIES * 8 - 1
	.quad	cfi_gdts + .Loffset
	.zero	CFI_GDT_SIZE - CFI_GDT_REGISTER - 10
	.set	.Loffset, .Loffset + CFI_GDT_SIZE
	.endr
	.size	cfi_gdts, . - cfi_gdts

begin cfi_idtr, object
	.short	CFI_IDT_SIZE - 1
	.quad	cfi_idt
	.size	cfi_idtr, . - cfi_idtr

	.text

	.macro	msr_operands
	movl	%edi, %ecx
	movl	%esi, %eax
	movq	%rsi, %rdx
	shrq	$32, %rdx
	.endm

/* Every wrmsr() in C. */
	.p2align 4
begin cfi_wrmsr, function
	msr_operands
	leal	0x3fffff7f(%rcx), %r8d	/* less STAR; up to SF_MASK */
	cmpl	$4, %r8d
	jb	cfi_msr_write
	leal	-0x174(%rcx), %r8d	/* the three of SYSENTER */
	cmpl	$3, %r8d
	jb	cfi_msr_write
	wrmsr
	ret
	.size	cfi_wrmsr, . - cfi_wrmsr

/*
 * VT-x leaves it to vmm(4) to give the processor a guest's values.  That is in
 * a critical section, which ends by writing ours again through cfi_wrmsr().
 */
	.p2align 4
begin cfi_wrmsr_guest, function
	movq	%cr4, %rax
	testl	$CFI_CR4_VMXE, %eax
	jz	cfi_wrmsr
	msr_operands
	wrmsr
	ret
	.size	cfi_wrmsr_guest, . - cfi_wrmsr_guest

/*
 * In place of a sysretq to an address of more than 47 bits, which may fault in
 * the kernel on the user's stack.  This builds the frame for an iretq where
 * FreeBSD would, and so expects it if that faults.  %r9 is free.  It may run on
 * user mode's page tables.
 */
	.section .text.entry, "ax", @progbits
	.p2align 4
begin __cfi_sysret_far, function
	movq	%rsp, %r9
	swapgs
	lfence
	movq	%gs:CFI_PC_PTI_RSP0, %rsp
	cmpq	$-1, %gs:CFI_PC_UCR3
	cmoveq	%gs:CFI_PC_RSP0, %rsp
	swapgs
	pushq	$CFI_USER_SS
	pushq	%r9
	pushq	%r11
	pushq	$CFI_USER_CS
	pushq	%rcx
	xorl	%r9d, %r9d
	jmp	__cfi_exit
	.size	__cfi_sysret_far, . - __cfi_sysret_far

	.section .note.GNU-stack, "", @progbits
