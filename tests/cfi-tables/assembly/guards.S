// SPDX-License-Identifier: BSD-2-Clause
// Each 64-bit indirect call and jump goes to a thunk, however it is spelled.
//
// RUN: cfi-tables cc --returns=unchecked -c %s -o %t.o
// RUN: llvm-objdump -dr --no-show-raw-insn %t.o | FileCheck %s

// CHECK-LABEL: <spellings>:
// CHECK-NEXT:  movq 0x0, %r10
// CHECK-NEXT:    R_X86_64_32S hook
// CHECK-NEXT:  callq
// CHECK-NEXT:    __cfi_call.hook.
// CHECK-NEXT:  movq 0x8(%rdi,%rsi,8), %r10
// CHECK-NEXT:  callq
// CHECK-NEXT:    __cfi_call.
// CHECK-NEXT:  movq (%rsp), %r10
// CHECK-NEXT:  callq
// CHECK-NEXT:    __cfi_call.
// CHECK-NEXT:  movq %rax, %r10
// CHECK-NEXT:  jmp
// CHECK-NEXT:    __cfi_call.
	.globl	spellings
spellings:
	call	*hook			/* call *nothing */
1:	CALLQ	* 8(%rdi, %rsi, 8); call *(%rsp)
	notrack jmp *%rax

// CHECK-LABEL: <other_modes>:
// CHECK-NEXT:  jmpq *%rax
// CHECK-NEXT:  callq *%rbx
// CHECK-NOT:   __cfi_call
other_modes:
	.code32
	jmp	*%eax
	.code16
	call	*%bx
	.code64
