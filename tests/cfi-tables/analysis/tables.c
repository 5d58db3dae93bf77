// A call through a constant table reaches only what the table lists there.
// RUN: cfi-tables cc -O0 %s -o %t.O0 && %t.O0
// RUN: cfi-tables cc -O2 %s -o %t.O2 && %t.O2 && cfi-tables verify %t.O2
// DEFINE: %{each} = echo column row local walk indirect shifted flat writable | \
// DEFINE:   xargs -n1 cfi-tables explain
// RUN: %{each} %t.O0 | FileCheck %s --implicit-check-not=_fn
// RUN: %{each} %t.O2 | FileCheck %s --implicit-check-not=_fn
// RUN: cfi-tables explain %t.O2 pick | FileCheck %s --check-prefix=INLINED \
// RUN:   --implicit-check-not=_fn

typedef int (*fn)(void);
#define TARGET(name, n) static int name##_fn(void) { return n; }
TARGET(a, 1) TARGET(b, 2) TARGET(c, 3) TARGET(d, 4) TARGET(e, 5) TARGET(f, 6)
#define SITE __attribute__((noinline)) int

struct ops { const char *name; fn open, close; };
static const struct ops disks[] = {{"a", a_fn, c_fn}, {"b", b_fn, d_fn}, {0}};
static const struct ops tape = {"e", e_fn, f_fn};
static const struct ops *const both[] = {&disks[1], &tape};
static const fn grid[3][2] = {{a_fn, b_fn}, {c_fn, d_fn}, {e_fn, f_fn}};
struct ops changing[] = {{"f", f_fn, f_fn}, {0}};

// CHECK: column calls through ops.open in disks
// CHECK-NEXT: a_fn
// CHECK-NEXT: b_fn
SITE column(int i) { return disks[i].open(); }

// CHECK: row calls through
// CHECK-NEXT: c_fn
// CHECK-NEXT: d_fn
SITE row(int i) { return grid[1][i](); }

// CHECK: local calls through ops.close in disks
// CHECK-NEXT: c_fn
// CHECK-NEXT: d_fn
SITE local(int i) {
  const struct ops *p = &disks[i];
  return p->close();
}

// CHECK: walk calls through
// CHECK-NEXT: a_fn
// CHECK-NEXT: b_fn
SITE walk(int n) {
  const struct ops *p = disks;
  while (n--)
    p++;
  return p->open();
}

// CHECK: indirect calls through ops.open in both
// CHECK-NEXT: b_fn
// CHECK-NEXT: e_fn
SITE indirect(int i) { return both[i]->open(); }

// The address may leave the table on its way.
// CHECK: shifted calls through
// CHECK-NEXT: a_fn
// CHECK-NEXT: b_fn
SITE shifted(long i) { return (disks + i - 7)->open(); }

// A pointer is not held to the row that it starts in.
// CHECK: flat calls through
// CHECK-COUNT-6: _fn
SITE flat(int i) {
  const fn *p = grid[0];
  return p[i]();
}

// CHECK: writable calls through ops.open{{( |$)}}
// CHECK-NEXT: a_fn
// CHECK-NEXT: b_fn
// CHECK-NEXT: e_fn
// CHECK-NEXT: f_fn
SITE writable(int i) { return changing[i].open(); }

// INLINED: pick calls through
// INLINED-NEXT: e_fn
// INLINED-NEXT: f_fn
static inline int pick(int r, unsigned i) { return grid[r][i > 1 ? 1 : i](); }
SITE inlined(int i) { return pick(2, i); }

// The optimiser gives the function this name.
int other_name(void) __attribute__((alias("d_fn")));

volatile int one = 1;
int main(void) {
  changing[1] = tape;
  return column(one) != 2 || row(one) != 4 || local(one) != 4 ||
         walk(one) != 2 || indirect(one) != 5 || shifted(one + 7) != 2 ||
         flat(one + 4) != 6 || writable(one) != 5 || inlined(one) != 6;
}
