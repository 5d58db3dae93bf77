// SPDX-License-Identifier: BSD-2-Clause
// Encodings, included bytes, strings and debug lines come through unchanged.
//
// RUN: rm -rf %t && mkdir %t && echo 'call *rax' > %t/blob
// RUN: clang -g -I%t -c %s -o %t/plain.o
// RUN: cfi-tables cc --returns=unchecked -g -I%t -c %s -o %t/hard.o
// RUN: llvm-objcopy -O binary -j .text %t/plain.o %t/plain
// RUN: llvm-objcopy -O binary -j .text %t/hard.o %t/hard
// RUN: cmp %t/plain %t/hard
// RUN: llvm-objdump -dl %t/hard.o | FileCheck %s

	.globl	f
f:
	{disp32} jmp 1f
1:	{evex} vpaddd %xmm0, %xmm1, %xmm2
2:	rep; movsb
	.if	. - 2b != 2
	.error	"a conditional must see the layout"
	.endif
// CHECK:      untouched.S:[[#@LINE+2]]
// CHECK-NEXT: cpuid
	cpuid
	.byte	0xf3, 0xc3
	.ascii	"; jmp *%rax"
	.incbin	"blob"
