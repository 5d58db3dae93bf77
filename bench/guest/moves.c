/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Prints the cost of one move of each loaded module named, for bench/moves.py.
 *
 * It runs a fixed loop with the module still and again with it moving, on one
 * CPU whose TSC counts instructions.  The difference is everything that moving
 * adds: the timer's interrupt, two context switches, the move and the flush.
 */

#include <stdint.h>
#include <stdio.h>

#include "module.h"

/* Two instructions each, so about 50 periods. */
#define ROUNDS 25000000
#define TURNS 3
#define PERIOD_MS 1

static int64_t spin(void) {
  uint64_t left = ROUNDS, start = __builtin_ia32_rdtsc();

  __asm __volatile("1: decq %0; jnz 1b" : "+r"(left) : : "cc");
  return (__builtin_ia32_rdtsc() - start);
}

/* Other kernel threads only ever add to a turn, so the shortest is taken. */
static int64_t cost_of_move(const char *name) {
  int64_t least = INT64_MAX, still = INT64_MAX;

  control(name, 0);
  for (int turn = 0; turn < TURNS; turn++) {
    int64_t took = spin();

    still = MIN(still, took);
  }
  /* The first moves also make what the later ones reuse. */
  control(name, PERIOD_MS);
  spin();
  for (int turn = 0; turn < TURNS; turn++) {
    int64_t before = status_of(name).rs_moves, moving = spin();
    int64_t count = status_of(name).rs_moves - before;

    if (count == 0)
      errx(1, "%s: did not move", name);
    least = MIN(least, (moving - still) / count);
  }
  control(name, 0);
  return (least);
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++)
    printf("%s %jd\n", argv[i], (intmax_t)cost_of_move(argv[i]));
  return (0);
}
