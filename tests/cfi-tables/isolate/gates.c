// A gate holds its entry's code, unless the module can call that code itself or
// it has variables on the stack. Either way each return does the contract.
//
// RUN: clang -O1 -I%top/sys -c %S/Inputs/kernel.c -o %t.kernel.o
// RUN: %isolate -c %s -o %t.o
// RUN: llvm-nm %t.o | FileCheck %s --check-prefix=APART --implicit-check-not=0inside
// APART: called.0inside
// APART: framed.0inside
// APART: shared.0inside
//
// RUN: cfi-tables cc %t.o %t.kernel.o -o %t
// RUN: %t early late stray peer | FileCheck %s
// CHECK: early: answer 0{{$}}
// CHECK-NEXT: late: answer 4{{$}}
// CHECK-NEXT: stray: lacks WRITE 8 for a store{{$}}
// CHECK-NEXT: peer: lacks WRITE 8 for a store{{$}}
// CHECK-NOT: behind

#include "kernel.h"

__attribute__((noinline)) static void called(void *word) { ++*(long *)word; }

void shared(void *word) { ++*(long *)word; }

static void framed(void *word) {
  long local;
  clear(&local);
  *(long *)word += local + 1;
}

static void attach(struct unit *unit) { unit->softc = obtain(sizeof(long)); }

static void run(struct unit *unit, struct request *r) {
  long *own = unit->softc;

  if (same(r->name, "early"))
    return;
  if (same(r->name, "stray"))
    *r->victim = 0;
  if (same(r->name, "peer"))
    *(long *)r->peer->softc = 1;
  called(own);
  later(called, own);
  later(shared, own);
  later(framed, own);
  r->answer = *own;
}

struct driver driver = {attach, run};
