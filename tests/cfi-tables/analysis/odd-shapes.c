// RUN: echo "{ local: *; };" > %t.map
// RUN: cfi-tables cc -O0 %s -Wl,--version-script=%t.map -o %t && %t
// RUN: cfi-tables cc -O2 %s -Wl,--version-script=%t.map -o %t && %t

typedef int (*fn)(void);

// The version script makes these local.
int one(void) { return 1; }
int two(void) { return 2; }
int four(void) { return 4; }

// In bitcode, this literal has an unnamed type.
struct tagged {
  fn run;
  union {
    int narrow;
    long wide;
  } value;
};
void *volatile literal = &(struct tagged){one, {.narrow = 1}};

// A pointer steps from one field to the next.
struct ops {
  fn first, middle, last;
} ops;
void fill(struct ops *o) {
  for (fn *volatile p = &o->first; p <= &o->last; p++)
    *p = two;
}

// The rule for the C library's open() is not about this one.
static fn volatile kept;
static void open(fn f) { kept = f; }

int main(void) {
  fill(&ops);
  open(four);
  return ((struct tagged *)literal)->run() + ops.last() + kept() != 7;
}
