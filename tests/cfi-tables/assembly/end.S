// SPDX-License-Identifier: BSD-2-Clause
// A file that closes with .end still has its facts.
//
// RUN: cfi-tables cc -c %s -o %t.o
// RUN: cfi-tables facts %t.o | FileCheck %s
// CHECK: f calls through hook

	.globl	f
	.type	f, @function
f:
	jmp	*hook(%rip)
	.end
This is not assembled.
