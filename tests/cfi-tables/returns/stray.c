// SPDX-License-Identifier: BSD-2-Clause
// A return may reach only the calls that can have led to it.
//
// DEFINE: %{stopped} = not --crash %t entry 2>&1 | FileCheck %s && \
// DEFINE:   not --crash %t site 2>&1 | FileCheck %s && \
// DEFINE:   not --crash %t set 2>&1 | FileCheck %s && \
// DEFINE:   not --crash %t library 2>&1 | FileCheck %s && %t none
// RUN: cfi-tables cc -O2 -rdynamic %s -o %t && %{stopped}
// RUN: cfi-tables cc -O0 -rdynamic %s -o %t && %{stopped}
// RUN: cfi-tables cc -O2 -static %s -o %t && %{stopped}
// RUN: cfi-tables cc --returns=jump -O2 -no-pie %s -o %t && %{stopped}
// RUN: cfi-tables cc -O2 -S %s -o %t.s && cfi-tables cc %t.s -o %t && %{stopped}
// CHECK-NOT: arrived
// CHECK:     cfi: return in {{.*}} may not reach

// RUN: cfi-tables cc --returns=unchecked -O2 %s -o %t
// RUN: %t entry | FileCheck %s --check-prefix=THROUGH
// RUN: %t site | FileCheck %s --check-prefix=THROUGH
// RUN: %t set | FileCheck %s --check-prefix=THROUGH
// THROUGH: arrived

// RUN: not cfi-tables cc --returns=no %s 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: --returns=no: expected ret, jump or unchecked

#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void *volatile site;
static volatile int armed;

NOINLINE static void arrive(void) {
  write(1, "arrived\n", 8);
  _exit(0);
}

NOINLINE static void note(void) { site = __builtin_return_address(0); }
static void (*volatile noting)(void) = note;

NOINLINE static void direct(void) {
  note();
  if (armed)
    arrive();
}

NOINLINE static void indirect(void) {
  noting();
  if (armed)
    arrive();
}

NOINLINE static void smash(void *to) {
  armed = 1;
  ((void *volatile *)__builtin_frame_address(0))[1] = to;
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "entry"))
    site = arrive;
  else if (!strcmp(argv[1], "site"))
    direct();
  else if (!strcmp(argv[1], "set"))
    indirect();
  else if (!strcmp(argv[1], "library")) // Where main itself may return.
    site = __builtin_return_address(0);
  if (site)
    smash(site);
  return armed;
}
