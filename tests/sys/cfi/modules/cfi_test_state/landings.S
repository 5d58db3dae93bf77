/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Code to be interrupted in, and a harmless place for its return to go astray.
 */

#include "cfi_test_state.h"

	.text
	.globl	cfi_test_spin, cfi_test_fault, cfi_test_landing

/* int cfi_test_spin(const volatile int *done) */
	.type	cfi_test_spin, @function
cfi_test_spin:
	pause
	cmpl	$0, (%rdi)
	je	cfi_test_spin
	movl	$STATE_INTACT, %eax
	jmp	.Lreturn
	.size	cfi_test_spin, . - cfi_test_spin

/* int cfi_test_fault(void): loads from an address that cannot exist. */
	.type	cfi_test_fault, @function
cfi_test_fault:
	movabsq	$1 << 63, %rax
	movl	(%rax), %eax
cfi_test_landing:
	movl	$STATE_STRAYED, %eax
.Lreturn:
	ret
	.size	cfi_test_fault, . - cfi_test_fault

	.section .note.GNU-stack, "", @progbits
