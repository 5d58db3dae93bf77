/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Each form that guards a privileged instruction, but for those in the kernel's
 * own assembly files.  Tests edit it with sed; the comments are their anchors.
 */

.macro function name
	.globl	\name
	.type	\name, @function
\name:
.endm

	.text
function __cfi_exit
	testb	$3, 8(%rsp)
	jz	__cfi_resume
.Lto_user:
	iretq

function fast_exit
	shldq	$17, %rcx, %r9
	jnz	__cfi_sysret_far
	sysretq

function serialise
	pushq	$.Lserialised
	iretq
.Lserialised:
	ret

function tables
	lidt	cfi_idtr(%rip)
	andl	$0x1ff80, %edi
	lgdt	cfi_gdts+112(%rdi)
	ret

function other_msr
	movl	$0x10, %ecx
	testl	%edi, %edi
	jz	.Lwrite
	nop	# between
.Lwrite:
	wrmsr
	ret

function cfi_msr_write
	movl	$0xc0000082, %ecx
	movl	value(%rip), %eax
	movl	value+4(%rip), %edx
	wrmsr
function cfi_frame_violation
	nop	# body
	ret

	.section .rodata, "a"	# value
value:
	.quad	0

	.section .rodata, "a"	# records
	.globl	cfi_records
cfi_records:
	.quad	0, 0
