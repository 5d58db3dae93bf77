/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Assembly that reaches a return by a jump, by falling, and by a local call.
 */

.macro function name
	.globl	\name
	.type	\name, @function
\name:
.endm

	.text
function jumper
	jmp	jumped_to
	.size	jumper, . - jumper

function faller
	incq	%rdi
	.size	faller, . - faller
function fallen_into
	call	subroutine
	ret
	.size	fallen_into, . - fallen_into

	.type	subroutine, @function
subroutine:
	movq	%rdi, %rax
	ret
	.size	subroutine, . - subroutine

	.section .note.GNU-stack, "", @progbits
