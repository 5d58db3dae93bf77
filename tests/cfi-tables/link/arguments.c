// A guard disturbs no argument, on the fast path or through __cfi_miss.
// RUN: cfi-tables cc -O0 %s -o %t && %t | FileCheck %s
// RUN: cfi-tables cc -O2 %s -o %t && %t | FileCheck %s

// CHECK:      45 2.5
// CHECK-NEXT: 1 2 3 4 5 6 7 0.5
// CHECK-NEXT: 3 2 1
// CHECK-NEXT: 10
// CHECK-NEXT: 1000000

#include <dlfcn.h>
#include <stdio.h>

struct big {
  long a, b, c;
};

static void many(int a, int b, int c, int d, int e, int f, int g, int h, int i,
                 double x) {
  printf("%d %g\n", a + b + c + d + e + f + g + h + i, x);
}
static struct big flip(struct big s) { return (struct big){s.c, s.b, s.a}; }
__attribute__((ms_abi)) static int windows(int a, int b, int c, int d) {
  return a + b + c + d;
}

static long count(long left, long done);
static long (*volatile next)(long, long) = count;
static long count(long left, long done) {
  if (!left)
    return done;
  __attribute__((musttail)) return next(left - 1, done + 1);
}

int main(void) {
  __typeof__(many) *volatile with_many = many;
  __typeof__(flip) *volatile with_struct = flip;
  __typeof__(windows) *volatile with_windows = windows;
  const char *volatile name = "printf";
  int (*print)(const char *, ...) = dlsym(dlopen(0, RTLD_NOW), name);

  with_many(1, 2, 3, 4, 5, 6, 7, 8, 9, 2.5);
  print("%d %d %d %d %d %d %d %g\n", 1, 2, 3, 4, 5, 6, 7, 0.5);
  struct big s = with_struct((struct big){1, 2, 3});
  printf("%ld %ld %ld\n%d\n", s.a, s.b, s.c, with_windows(1, 2, 3, 4));
  printf("%ld\n", count(1000000, 0));
}
