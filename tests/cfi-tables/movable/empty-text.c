// SPDX-License-Identifier: BSD-2-Clause
// With all its code movable, a module still has a .text for libdtrace. Any
// string that kldxref reads there soon ends.
//
// RUN: %cc %s -o %t.o && %ld %t.o -o %t.ko
// RUN: llvm-readelf -x .text %t.ko | grep '^0x' > %t.rows
// RUN: grep -c ' 0fb900cc ' %t.rows | grep -x 256

int attach(int unit) { return unit + 1; }
