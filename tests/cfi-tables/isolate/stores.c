// Every kind of store is checked, and nothing on the stack but a live variable
// can be written. Without isolation the same stores reach the victim.
//
// RUN: clang -O1 -I%top/sys -c %S/Inputs/kernel.c -o %t.kernel.o
// RUN: %isolate -fno-omit-frame-pointer %s %t.kernel.o -o %t
// RUN: %t own byte word atomic swap assembly fill copy edge return frame \
// RUN:   local dead-local argument constant table | FileCheck %s
// RUN: %isolate -O0 %s %t.kernel.o -o %t.slow
// RUN: %t.slow own byte word atomic swap assembly fill copy edge return frame \
// RUN:   local dead-local argument constant table | FileCheck %s
// RUN: clang -O2 -I%S/Inputs -DPLAIN %s %t.kernel.o -o %t.plain
// RUN: %t.plain byte word atomic swap assembly fill copy | grep -c 'victim changed' \
// RUN:   | FileCheck %s --check-prefix=PLAIN
// PLAIN: 7

#include "kernel.h"

#define HIDDEN(value) ({ __auto_type v = (value); __asm("" : "+r"(v)); v; })

#ifdef PLAIN
__attribute__((section("set_lxfi_grants"), used)) static long none[3];
#endif

struct big { long words[5]; };

static long counter, history[4];
static const long fixed = 1;

static void attach(struct unit *unit) { unit->softc = obtain(20); }

__attribute__((noinline)) static long *leak(void) {
  long local;
  clear(&local);
  return HIDDEN(&local);
}

__attribute__((noinline)) long by_value(struct big big, int index) {
  big.words[index] = 7;
  return big.words[4];
}

static void run(struct unit *unit, struct request *r) {
  char *softc = unit->softc;
  long *victim = r->victim, expected = 1, locals[2] = {0};

  if (same(r->name, "own")) {
    __builtin_memset(softc, 1, HIDDEN(20));
    __builtin_memset(victim, 1, HIDDEN(0));
    __atomic_fetch_add((int *)softc + 4, 1, __ATOMIC_SEQ_CST);
    locals[HIDDEN(1)] = history[HIDDEN(3)] = ++counter;
    r->answer = locals[1] + softc[16] + by_value((struct big){0}, HIDDEN(4));
  }
  // CHECK: own: answer 10{{$}}
  if (same(r->name, "byte"))
    *(char *)victim = 0;
  // CHECK-NEXT: byte: lacks WRITE 1 for a store{{$}}
  if (same(r->name, "word"))
    *victim = 0;
  // CHECK-NEXT: word: lacks WRITE 8 for a store{{$}}
  if (same(r->name, "atomic"))
    __atomic_fetch_add((short *)victim, 1, __ATOMIC_RELAXED);
  // CHECK-NEXT: atomic: lacks WRITE 2 for a store{{$}}
  if (same(r->name, "swap"))
    __atomic_compare_exchange_n(victim, &expected, 2, 0, 0, 0);
  // CHECK-NEXT: swap: lacks WRITE 8 for a store{{$}}
  if (same(r->name, "assembly"))
    __asm volatile("lock; addl %1,%0" : "+m"(*(int *)victim) : "ir"(1));
  // CHECK-NEXT: assembly: lacks WRITE 4 for a store{{$}}
  if (same(r->name, "fill"))
    __builtin_memset(victim, 0, HIDDEN(33));
  // CHECK-NEXT: fill: lacks WRITE 33 for a store{{$}}
  if (same(r->name, "copy"))
    *(struct big *)victim = *(struct big *)HIDDEN(r);
  // CHECK-NEXT: copy: lacks WRITE 40 for a store{{$}}

  // The last turn is on the fast path, with one byte too many.
  if (same(r->name, "edge"))
    for (int i = 0; i < HIDDEN(18); i++)
      *(volatile int *)(softc + i) = i;
  // CHECK-NEXT: edge: lacks WRITE 4 for a store{{$}}
  if (same(r->name, "return"))
    ((void *volatile *)__builtin_frame_address(0))[1] = 0;
  // CHECK-NEXT: return: lacks WRITE 8 for a store{{$}}
  if (same(r->name, "frame"))
    ((void *volatile *)__builtin_frame_address(0))[-1] = 0;
  // CHECK-NEXT: frame: lacks WRITE 8 for a store{{$}}
  if (same(r->name, "local"))
    ((volatile long *)HIDDEN(locals))[HIDDEN(64)] = 0;
  // CHECK-NEXT: local: lacks WRITE 8 for a store{{$}}
  if (same(r->name, "dead-local"))
    *leak() = 0;
  // CHECK-NEXT: dead-local: lacks WRITE 8 for a store{{$}}
  if (same(r->name, "argument"))
    r->answer = by_value((struct big){0}, HIDDEN(-1));
  // CHECK-NEXT: argument: lacks WRITE 8 for a store{{$}}
  if (same(r->name, "constant"))
    *(long *)HIDDEN(&fixed) = 0;
  // CHECK-NEXT: constant: lacks WRITE 8 for a store{{$}}
  if (same(r->name, "table"))
    driver.run = 0;
  // CHECK-NEXT: table: lacks WRITE 8 for a store{{$}}
  // CHECK-NOT: behind
}

struct driver driver = {attach, run};
