// Aliases, ifuncs, weak functions, thread-locals and calls in dead code.
// RUN: cfi-tables cc -O0 %s -o %t && %t && cfi-tables verify %t
// RUN: cfi-tables cc -O2 %s -o %t && %t && cfi-tables verify %t
// RUN: cfi-tables cc -O2 -fno-pie -no-pie %s -o %t && %t
// RUN: cfi-tables cc -O2 -ffunction-sections -Wl,--gc-sections %s -o %t && %t

typedef int (*fn)(void);
typedef int (*caller)(fn);

static int one(void) { return 1; }
static int two(void) { return 2; }
static int call(fn f) { return f(); }
int other_name(fn) __attribute__((alias("call")));
static caller resolve(void) { return call; }
int chosen(fn) __attribute__((ifunc("resolve")));
int absent(void) __attribute__((weak));

static _Thread_local fn per_thread;
caller volatile through_alias = other_name, through_ifunc = chosen;
fn volatile maybe = absent;

int main(void) {
  per_thread = one;
  int sum = through_alias(one) + through_ifunc(two) + chosen(two);
  if (maybe)
    sum += maybe();
  return sum + per_thread() != 6;
unreachable:
  return per_thread();
}
