// Each action of a contract, in each direction, and each kind of principal.
//
// RUN: clang -O1 -I%top/sys -c %S/Inputs/kernel.c -o %t.kernel.o
// RUN: echo 'private methods; inside void reach(struct unit *own, struct unit *other)' >%t.lxfi
// RUN: echo 'pre(check(ref(unit), own)) principal(global);' >>%t.lxfi
// RUN: %isolate --isolate=%t.lxfi %s %t.kernel.o -o %t
// RUN: %t clear field forged condition busy sent freed peer nested holder \
// RUN:   global unearned port other-port slot wrong-slot parameter own-call \
// RUN:   sealed unsealable revoked pointer wrong-pointer hook \
// RUN:   gate-call direct | FileCheck %s

#include "kernel.h"

#define HIDDEN(value) ({ __auto_type v = (value); __asm("" : "+r"(v)); v; })

struct methods { long (*twice)(long); };

static long twice(long value) { return 2 * value; }
static void count(void *softc) { ++*(long *)softc; }
static void notify(struct unit *unit) { ++*(long *)unit->softc; }
static void reach(struct unit *own, struct unit *other) { notify(other); }

struct methods methods = {twice};

__attribute__((noinline)) static void attach(struct unit *unit) {
  unit->softc = obtain(sizeof(long));
  unit->notify = notify;
}

static void run(struct unit *unit, struct request *r) {
  long *own = unit->softc, *other = r->peer->softc;
  struct buffer *b = receive();

  if (same(r->name, "clear"))
    clear(own), clear(r->victim);
  // CHECK: clear: lacks WRITE 8 for check(write, word) of clear (kernel.lxfi:29){{$}}
  if (same(r->name, "field"))
    unit->secret = 1;
  // CHECK-NEXT: field: lacks WRITE 8 for a store
  if (same(r->name, "forged"))
    transmit(&(struct unit){0}, b, 0);
  // CHECK-NEXT: forged: lacks REF 1 for check(ref(unit), unit) of transmit
  if (same(r->name, "condition"))
    transmit(unit, b, -1);
  // CHECK-NEXT: condition: breaks {{.*}} require(busy >= 0) of transmit
  if (same(r->name, "busy") && transmit(unit, b, 1))
    r->answer = b->next->data = 3;
  // CHECK-NEXT: busy: answer 3
  if (same(r->name, "sent") && !transmit(unit, b, 0))
    b->next->data = 4;
  // CHECK-NEXT: sent: lacks WRITE 8 for a store
  if (same(r->name, "freed"))
    for (int i = 0; i < HIDDEN(2); i++)
      *own = 5, release(own);
  // CHECK-NEXT: freed: lacks WRITE 8 for a store
  if (same(r->name, "peer"))
    *other = 6;
  // CHECK-NEXT: peer: lacks WRITE 8 for a store
  if (same(r->name, "nested"))
    enter_peer(r->peer), r->answer = *own = *other + 6;
  // CHECK-NEXT: nested: answer 7
  if (same(r->name, "holder"))
    later(count, other), r->answer = *other;
  // CHECK-NEXT: holder: answer 1
  if (same(r->name, "global"))
    reach(unit, r->peer), r->answer = *other;
  // CHECK-NEXT: global: answer 1
  if (same(r->name, "unearned"))
    reach(r->peer, r->peer);
  // CHECK-NEXT: unearned: lacks REF 1 for check(ref(unit), own) of reach
  if (same(r->name, "port"))
    port_write(0x3ff, r->victim);
  // CHECK-NEXT: port: answer 0; victim changed
  if (same(r->name, "other-port"))
    port_write(0x400, r->victim);
  // CHECK-NEXT: other-port: lacks REF 1 for check(ref(port), port) of port_write {{[^;]*$}}
  if (same(r->name, "slot"))
    unit->notify = 0, r->answer = 8;
  // CHECK-NEXT: slot: answer 8
  if (same(r->name, "wrong-slot"))
    unit->notify = (void (*)(struct unit *))HIDDEN(driver.attach);
  // CHECK-NEXT: wrong-slot: lacks CALL 1 for a store to a pointer that the kernel calls
  if (same(r->name, "parameter"))
    later((void (*)(void *))HIDDEN(unit->notify), r->peer);
  // CHECK-NEXT: parameter: lacks CALL 1 for the parameter function of later
  if (same(r->name, "own-call"))
    r->answer = methods.twice(21);
  // CHECK-NEXT: own-call: answer 42
  if (same(r->name, "sealed"))
    post(own), post(own), *own = 9;
  // CHECK-NEXT: sealed: lacks WRITE 8 for a store
  if (same(r->name, "unsealable"))
    post(other);
  // CHECK-NEXT: unsealable: lacks REF 8 for seal(
  if (same(r->name, "revoked"))
    disown(r->victim), disown(own), *own = 10;
  // CHECK-NEXT: revoked: lacks WRITE 8 for a store
  if (same(r->name, "pointer"))
    unit->favourite = unit, r->answer = 11;
  // CHECK-NEXT: pointer: answer 11
  if (same(r->name, "wrong-pointer"))
    unit->favourite = r->peer;
  // CHECK-NEXT: wrong-pointer: lacks CALL 1 for a store
  if (same(r->name, "hook"))
    clear_hook(r->victim);
  // CHECK-NEXT: hook: lacks WRITE 8 for check(write, word) of clear_hook {{[^;]*$}}

  // A module cannot have itself granted anything by calling its own entry.
  if (same(r->name, "gate-call"))
    driver.attach((struct unit *)r->victim);
  // CHECK-NEXT: gate-call: lacks CALL 1 for a call through a pointer{{$}}
  if (same(r->name, "direct"))
    attach((struct unit *)r->victim);
  // CHECK-NEXT: direct: lacks WRITE 8 for a store{{$}}
  // CHECK-NOT: behind
}

struct driver driver = {attach, run};
