// Functions of one type stay apart when they are kept in different places.
// RUN: cfi-tables cc -O0 %s -o %t && %t
// RUN: cfi-tables explain %t reads | FileCheck %s --check-prefix=READ
// RUN: cfi-tables explain %t looks_alike | FileCheck %s --check-prefix=OTHER
// RUN: cfi-tables cc -O2 %s -o %t && %t
// RUN: cfi-tables explain %t reads | FileCheck %s --check-prefix=READ
// RUN: cfi-tables explain %t looks_alike | FileCheck %s --check-prefix=OTHER

// READ:      reads calls through ops.read
// READ-NEXT:   disk_read
// READ-NEXT:   tape_read
// READ-NOT:  {{.}}
// OTHER:      looks_alike calls through other.read
// OTHER-NEXT:   other_read
// OTHER-NOT:  {{.}}

struct ops {
  int (*read)(void);
  int (*write)(void);
};
struct other {
  int (*read)(void);
  int (*write)(void);
};

static int disk_read(void) { return 1; }
static int tape_read(void) { return 2; }
static int any_write(void) { return 3; }
static int other_read(void) { return 4; }

struct ops devices[] = {{disk_read, any_write}, {tape_read, any_write}};
struct other other = {other_read, any_write};

__attribute__((noinline)) int reads(struct ops *o) { return o->read(); }
__attribute__((noinline)) int looks_alike(struct other *o) { return o->read(); }

int main(void) {
  return reads(&devices[0]) + reads(&devices[1]) + looks_alike(&other) != 7;
}
