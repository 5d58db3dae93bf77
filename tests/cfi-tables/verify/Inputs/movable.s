# SPDX-License-Identifier: BSD-2-Clause
# A movable function, its wrapper's call and its stub, to link with kernel.S.

	.section .rerand.enter, "ax"
	.type	f.enter, @function
f.enter:
	andl	$0x7f3f8, %r10d
	movq	table(%rip), %rax
	leaq	f.movable(%rip), %r11
	addq	(%rax,%r10), %r11
	callq	*%r11
	ret
	.size	f.enter, . - f.enter

	.section .rerand.text, "a"
f.movable:
	call	.Lstub
	call	.Lstub
	ret	# body
	.size	f.movable, . - f.movable
__rerand_plt:
.Lstub:	jmp	*.Lslot(%rip)
	int3
	int3

	.section .rerand.got, "a"
.Lslot:	.quad	wide_thunk

	.section set_rerand_image, "a"
	.fill	143, 8, 0
table:	.quad	0
