// The kernel calls a pointer in a module's memory only if that module has CALL
// for the target, under the contract of that very pointer.
//
// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: clang -O1 -I%top/sys -c %S/Inputs/kernel.c -o kernel.o
// RUN: %isolate -I. --isolate=work.lxfi -c module.c
// RUN: cfi-tables cc -O2 --rules=rules -c work.c
// RUN: cfi-tables cc module.o work.o kernel.o -o checked
// RUN: ./checked own alias null kernel private other-contract variable chosen \
// RUN:   kernels-memory given-up | FileCheck %s
//
// CHECK: own: answer 1
// CHECK-NEXT: alias: answer 1
// CHECK-NEXT: null: answer 0
// CHECK-NEXT: kernel: lacks CALL 1 for work.start{{$}}
// CHECK-NEXT: private: lacks CALL 1 for work.start{{$}}
// CHECK-NEXT: other-contract: lacks CALL 1 for work.start{{$}}
// CHECK-NEXT: variable: lacks CALL 1 for work.start{{$}}
// CHECK-NEXT: chosen: lacks CALL 1 for {{work.start work.again|work.again work.start}}{{$}}
// CHECK-NEXT: kernels-memory: answer 0; victim changed
// CHECK-NEXT: given-up: answer 0; victim changed
//
// The tables alone allow the kernel's own function there.
// RUN: cfi-tables cc -O2 -c work.c
// RUN: cfi-tables cc module.o work.o kernel.o -o unchecked
// RUN: ./unchecked kernel | FileCheck %s --check-prefix=OFF
// OFF: kernel: answer 0; victim changed
//
// RUN: cfi-tables cc --kernel -O2 -fno-pic -mcmodel=kernel --rules=rules -c cost.c
// RUN: llvm-objdump -d --no-show-raw-insn cost.o | FileCheck %s --check-prefix=COST
// COST-LABEL: <shared>:
// COST: leal 0x40(,%rdi,8),
// COST-NEXT: shrl $0xc,
// COST-NEXT: cmpb $0x0,
// COST-NEXT: jne
// COST-LABEL: <free_calls>:
// COST-NOT: cmpb
//
// RUN: echo 'unshared work' >strict
// RUN: not %isolate -I. --isolate=work.lxfi --rules=strict -c module.c 2>&1 | \
// RUN:   FileCheck %s --check-prefix=UNSHARED
// UNSHARED: work.lxfi:{{[0-9]+}}: the kernel does not check who wrote work.

//--- rules
writer-sets
unshared table

//--- work.h
#pragma once

struct work {
  void (*start)(long *), (*again)(long *), (*finish)(long *);
};

extern struct work kernels_work;
void perform(struct work *, long *), repeat(struct work *, long *);
void perform_later(struct work *, long *), either(struct work *, long *, int);
void surrender(struct work *);

//--- work.lxfi
#include "work.h"

private own;
entry void work.start(long *word) also(work.again) principal(caller);
entry void work.finish(long *word) principal(caller);
function void perform(struct work *work, long *word);
function void repeat(struct work *work, long *word);
function void perform_later(struct work *work, long *word);
function void either(struct work *work, long *word, int which);
function void surrender(struct work *work) pre(transfer(write, work));

//--- work.c
#include "work.h"

#include <unistd.h>

static void destroy(long *word) { *word = 0; }
struct work kernels_work = {destroy};

void perform(struct work *work, long *word) {
  if (work->start)
    work->start(word);
}

void repeat(struct work *work, long *word) { work->again(word); }

void perform_later(struct work *work, long *word) {
  void (*start)(long *) = 0;
  start = work->start;
  sleep(0);
  start(word);
}

void either(struct work *work, long *word, int which) {
  (which ? work->start : work->again)(word);
}

void surrender(struct work *work) { work->start = destroy; }

//--- module.c
#include "kernel.h"
#include "work.h"

#define HIDDEN(value) ({ __auto_type v = (value); __asm("" : "+r"(v)); v; })

struct own { void (*step)(long *); };

static void start(long *word) { ++*word; }
static void finish(long *word) { *word = 2; }
static void step(long *word) { *word = 3; }
struct own own = {step};

static void attach(struct unit *unit) {}

static void run(struct unit *unit, struct request *r) {
  struct work *work = obtain(sizeof(*work));
  void (*forbidden)(long *) = kernels_work.start;

  *work = (struct work){start, start, finish};
  if (same(r->name, "own"))
    perform(work, &r->answer);
  if (same(r->name, "alias"))
    repeat(work, &r->answer);
  if (same(r->name, "null"))
    work->start = 0, perform(work, &r->answer);
  if (same(r->name, "kernel"))
    work->start = forbidden, perform(work, r->victim);
  if (same(r->name, "private"))
    work->start = HIDDEN(&own)->step, perform(work, r->victim);
  if (same(r->name, "other-contract"))
    work->start = HIDDEN(work)->finish, perform(work, r->victim);
  if (same(r->name, "variable"))
    work->start = forbidden, perform_later(work, r->victim);
  if (same(r->name, "chosen"))
    work->again = forbidden, either(work, r->victim, 0);
  if (same(r->name, "kernels-memory"))
    perform(&kernels_work, r->victim);
  if (same(r->name, "given-up"))
    surrender(work), perform(work, r->victim);
}

struct driver driver = {attach, run};

//--- cost.c
struct work { long count; void (*start)(void); } own;
struct table { void (*call)(void); };

void shared(struct work *work) { work->start(); }

void free_calls(struct table *table, void (*given)(void)) {
  own.start();
  table->call();
  given();
}
