// Switches and computed gotos give a plain build's results, through bounded
// tables.
// RUN: clang -O2 %s -o %t.plain && %t.plain > %t.expected
// RUN: cfi-tables cc -O0 %s -o %t && %t | diff %t.expected -
// RUN: cfi-tables verify %t | FileCheck %s
// RUN: cfi-tables cc -O2 %s -o %t && %t | diff %t.expected -
// RUN: cfi-tables verify %t | FileCheck %s
// RUN: cfi-tables cc -O2 -fno-pie -no-pie %s -o %t && %t | diff %t.expected -
// RUN: cfi-tables verify %t | FileCheck %s

// CHECK: 3 bounded switch jumps

#include <stdio.h>

#define CASES(base)                                                            \
  case base:                                                                   \
    x += 3;                                                                    \
    /* fall through */                                                         \
  case base + 1:                                                               \
    return x * 5;                                                              \
  case base + 2:                                                               \
  case base + 7:                                                               \
    return x ^ 9;                                                              \
  case base + 3:                                                               \
    return x << 2;                                                             \
  case base + 5:                                                               \
    return x / 3;                                                              \
  case base + 6:                                                               \
    break;                                                                     \
  case base + 9:                                                               \
    return x % 7;

__attribute__((noinline)) long with_outliers(long key, long x) {
  switch (key) {
    CASES(20)
  case -2:
    return x - 1;
  case 300:
    return x * x;
  default:
    x++;
  }
  return x;
}

__attribute__((noinline)) long narrow(signed char key, long x) {
  switch (key) { CASES(-60) }
  return -x;
}

__attribute__((noinline)) long threaded(const char *code, long x) {
  static const void *const labels[] = {&&halt, &&add, &&twice};
  goto *labels[*code++ - '0'];
add:
  x++;
  goto *labels[*code++ - '0'];
twice:
  x *= 2;
  goto *labels[*code++ - '0'];
halt:
  return x;
}

int main(void) {
  for (long key = -310; key < 310; key++)
    printf("%ld %ld\n", with_outliers(key, 100), narrow(key, 100));
  printf("%ld\n", threaded("1212210", 1));
}
