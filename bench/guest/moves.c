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

/* Two instructions each, so about 200 periods. */
#define ROUNDS 100000000
#define PERIOD_MS 1

static int64_t spin(void) {
  uint64_t left = ROUNDS, start = __builtin_ia32_rdtsc();

  __asm __volatile("1: decq %0; jnz 1b" : "+r"(left) : : "cc");
  return (__builtin_ia32_rdtsc() - start);
}

int main(int argc, char **argv) {
  int64_t count, moving, still;

  for (int i = 1; i < argc; i++) {
    /* The first moves also make what the later ones reuse. */
    control(argv[i], PERIOD_MS);
    spin();
    count = -status_of(argv[i]).rs_moves;
    moving = spin();
    count += status_of(argv[i]).rs_moves;
    control(argv[i], 0);
    still = spin();
    if (count == 0)
      errx(1, "%s: did not move", argv[i]);
    printf("%s %jd\n", argv[i], (intmax_t)((moving - still) / count));
  }
  return (0);
}
