// A write check is five instructions, with no call and no loop.
//
// RUN: %isolate --module -fno-pic -mcmodel=kernel -c %s -o %t.o
// RUN: llvm-objdump -d --no-show-raw-insn %t.o | FileCheck %s

void set(int *one, int *other) {
  *one = 1;
  *other = 2;
}

// CHECK: movl $0x1, (%rdi)
// CHECK-NEXT: movq {{.*}}(%[[PRINCIPAL:r..?]]), %[[CAP:r..?]]
// CHECK-NEXT: movq %rsi, %[[OFFSET:r..?]]
// CHECK-NEXT: subq (%[[CAP]]), %[[OFFSET]]
// CHECK-NEXT: cmpq 0x18(%[[CAP]]), %[[OFFSET]]
// CHECK-NEXT: jae
// CHECK-NEXT: movl $0x2, (%rsi)
