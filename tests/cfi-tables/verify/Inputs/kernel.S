/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A small kernel with each kind of guard, written without the rewriter.
 * Tests edit it with sed; the words in comments are their anchors.
 */

#include "cfi_format.h"

.macro function name
	.p2align 4
	.globl	\name
	.type	\name, @function
\name:
.endm

.macro end name
	.size	\name, . - \name
.endm

.macro target name, index
	.p2align 4
	.fill	8, 1, 0x90
	.long	CFI_PREFIX_NOP, \index
function \name
	ret
end \name
.endm

.macro set name, table, mask, thunk, type_targets
\name\()_set:
	.quad	\table
	.long	\mask, 0
	.quad	0, 1f, \thunk
	.long	0, \type_targets
	.pushsection .rodata.str, "a"
1:	.asciz	"ops.\name"
	.popsection
.endm

	.text
target a, 0
target b, 8
target c, 16
target cfi_violation, 0

function _start
	call	wide_thunk
	call	wide_thunk
	call	narrow_thunk
	call	*thunk_slot(%rip)
	call	empty_thunk
	call	*a_slot(%rip)
	nop	# body
	jmp	wide_thunk
end _start

function absolute
	cmpq	$2, %rax
	jae	1f
	jmpq	*absolute_table(,%rax,8)
.La0:	movl	$1, %eax
.La1:	cmpq	$1, %rdx
	jae	1f
	jmpq	*second_table(,%rdx,8)
1:	ret
end absolute

function relative
	cmpq	$2, %rdi
	jae	.Lr1
	leaq	relative_table(%rip), %r11
	movslq	(%r11,%rdi,4), %r10
	addq	%r11, %r10
	jmpq	*%r10
.Lr0:	incl	%eax
.Lr1:	ret
end relative

function firmware
	call	*%rax
	ret
end firmware
	# between

function wide_thunk
	movl	-4(%r10), %r11d
	andl	wide_set+CFI_SET_MASK(%rip), %r11d
	addq	wide_set+CFI_SET_TABLE(%rip), %r11
	cmpq	(%r11), %r10
	jne	1f
.Lpast:	jmp	*%r10
1:	leaq	wide_set(%rip), %r11
	jmp	__cfi_miss
end wide_thunk

function narrow_thunk
	cmpq	$a, %r10
	je	a
	leaq	narrow_set(%rip), %r11
	jmp	__cfi_miss
end narrow_thunk

function slot_thunk
	cmpq	slot_table(%rip), %r10
	je	b
	cmpq	slot_table+8(%rip), %r10
	je	2f
	leaq	slot_set(%rip), %r11
	jmp	__cfi_miss
2:	jmp	*%r10
end slot_thunk

function empty_thunk
	leaq	empty_set(%rip), %r11
	jmp	__cfi_miss
end empty_thunk

	.section .rodata, "a"	# switches
	.p2align 3
absolute_table:
	.quad	.La0, .La1
second_table:
	.quad	.La0
relative_table:
	.long	.Lr0 - relative_table, .Lr1 - relative_table

	.section .rodata, "a"	# slots
a_slot:	.quad	a
thunk_slot:
	.quad	slot_thunk

	.section .rodata, "a"	# tables
	.quad	24	# mask
wide_table:
	.quad	a, b, c, 0
	.quad	0
narrow_table:
	.quad	a
	.quad	8
slot_table:
	.quad	b, c
	.quad	0
empty_table:
	.quad	0

	.section .rodata, "a"	# pool
	.globl	cfi_pool
cfi_pool:
	.quad	empty_table

	.section .rodata, "a"	# sets
	set	wide, wide_table, 24, wide_thunk, 20
	set	narrow, narrow_table, 0, narrow_thunk, 4
	set	slot, slot_table, 8, slot_thunk, 6
	set	empty, empty_table, 0, empty_thunk, 100

	.section .rodata, "a"
exceptions:
	.quad	.Lsymbol, .Lreason
image:
	.long	CFI_FORMAT_VERSION, 1	# kind
	.quad	0, wide_set, 4, 0, 0, 0, 0, exceptions, 1
	.fill	6, 8, 0
	.quad	0	# returns
.Lsymbol:
	.asciz	"firmware"
.Lreason:
	.asciz	"calls the firmware"

	.section set_cfi_image, "a"
	.quad	image
