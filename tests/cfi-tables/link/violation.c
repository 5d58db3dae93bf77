// A pointer overwritten from outside the program is stopped, whatever the size
// of its set, and goes through in a plain build.
// RUN: clang -O2 %s -o %t.plain
// RUN: cfi-tables cc -O2 -rdynamic %s -o %t
// RUN: cfi-tables cc -O2 -rdynamic -fno-pie -no-pie %s -o %t.fixed
// RUN: %t.plain one same | FileCheck %s --check-prefix=THROUGH
// RUN: %t.plain many same | FileCheck %s --check-prefix=THROUGH
// RUN: not --crash %t one same 2>&1 | FileCheck %s -DSET=one -DTO=same
// RUN: not --crash %t many same 2>&1 | FileCheck %s -DSET=many -DTO=same
// RUN: not --crash %t.fixed many same 2>&1 | FileCheck %s -DSET=many -DTO=same
// RUN: not --crash %t many library 2>&1 | FileCheck %s -DSET=many -DTO=puts
// RUN: not --crash %t many middle 2>&1 | FileCheck %s -DSET=many -DTO=same

// THROUGH: reached
// CHECK-NOT: reached
// CHECK: cfi: call in main+0x{{[0-9a-f]+}} may not reach {{.*}}[[TO]]
// CHECK-NEXT: cfi: the site calls through ops.[[SET]] ({{[14]}} target

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static int a(void) { return 1; }
static int b(void) { return 2; }
static int c(void) { return 3; }
static int d(void) { return 4; }
int same(void) { return puts("reached"); }

static volatile struct ops {
  int (*one)(void), (*many)(void), (*spare)(void);
} all[] = {{a, a, same}, {a, b}, {a, c}, {a, d}};

int main(int argc, char **argv) {
  uintptr_t target = argv[2][0] == 'l' ? (uintptr_t)puts : (uintptr_t)same;
  if (argv[2][0] == 'm')
    target += 1;
  volatile struct ops *o = &all[argc - 3];
  volatile char *bytes = (volatile char *)o + (argv[1][0] == 'o' ? 0 : 8);
  for (int i = 0; i < 8; i++)
    bytes[i] = target >> 8 * i;
  if (argv[1][0] == 'o')
    o->one();
  else
    o->many();
  return 0;
}
