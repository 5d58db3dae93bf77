/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Prints the cost of one move of each loaded module named, for bench/moves.py.
 *
 * It runs a fixed loop with the module still and again with it moving, on one
 * CPU whose TSC counts instructions.  The difference is everything that moving
 * adds: the timer's interrupt, two context switches, the move and the flush.
 */

#include <sys/param.h>
#include <sys/sysctl.h>

#include <security/rerand/rerand.h>

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Two instructions each, so about 200 periods. */
#define ROUNDS 100000000
#define PERIOD_MS 1

static uint64_t moves(const char *name) {
  static struct rerand_status all[1024];
  size_t size = sizeof(all);

  if (sysctlbyname(RERAND_STATUS_SYSCTL, all, &size, NULL, 0) != 0)
    err(1, RERAND_STATUS_SYSCTL);
  for (size_t i = 0; i < size / sizeof(*all); i++) {
    if (strcmp(all[i].rs_name, name) == 0)
      return (all[i].rs_moves);
  }
  errx(1, "%s: not a movable module that is loaded", name);
}

static void control(const char *name, uint32_t enable) {
  struct rerand_control rc = {
      .rc_enable = enable,
      .rc_period_ms = PERIOD_MS,
  };

  strlcpy(rc.rc_name, name, sizeof(rc.rc_name));
  if (sysctlbyname(RERAND_CONTROL_SYSCTL, NULL, NULL, &rc, sizeof(rc)) != 0)
    err(1, "%s", name);
}

static int64_t spin(void) {
  uint64_t left = ROUNDS, start = __builtin_ia32_rdtsc();

  __asm __volatile("1: decq %0; jnz 1b" : "+r"(left) : : "cc");
  return (__builtin_ia32_rdtsc() - start);
}

int main(int argc, char **argv) {
  int64_t count, moving, still;

  for (int i = 1; i < argc; i++) {
    /* The first moves also make what the later ones reuse. */
    control(argv[i], 1);
    spin();
    count = -moves(argv[i]);
    moving = spin();
    count += moves(argv[i]);
    control(argv[i], 0);
    still = spin();
    if (count == 0)
      errx(1, "%s: did not move", argv[i]);
    printf("%s %jd\n", argv[i], (intmax_t)((moving - still) / count));
  }
  return (0);
}
