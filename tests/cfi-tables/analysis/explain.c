// RUN: cfi-tables cc -O1 %s -o %t
// RUN: cfi-tables explain %t fire handler | FileCheck %s
// RUN: cfi-tables explain %t fire+0x1c handler | FileCheck %s
// RUN: not cfi-tables explain %t fire stranger \
// RUN:   | FileCheck %s --check-prefix=ENDS
// RUN: not cfi-tables explain %t explain.c:1 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SITE
// RUN: not cfi-tables explain %t fire nobody 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TARGET
// RUN: cfi-tables cc -s %s -o %t.stripped
// RUN: not cfi-tables explain %t.stripped fire 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STRIPPED

// SITE: error: {{.*}}no indirect call at 'explain.c:1'
// TARGET: error: {{.*}}no function is called 'nobody'
// STRIPPED: error: {{.*}}has no flow facts

struct timer {
  void (*func)(void);
} timer;
void handler(void) {}
void stranger(void) {}

// CHECK: explain.c:[[@LINE+1]]: fire calls through timer.func
void fire(void) { timer.func(); }

// ENDS:      stranger does not reach it: its flow ends
// ENDS-NEXT: explain.c:[[@LINE+1]]: in unused
void (*unused)(void) = stranger;

void arm(void (*func)(void));

// CHECK-NEXT: explain.c:[[@LINE+1]]: handler -> arm(0)
int main(void) { arm(handler); }

// CHECK-NEXT: explain.c:[[@LINE+1]]: arm(0) -> timer.func
void arm(void (*func)(void)) { timer.func = func; }
