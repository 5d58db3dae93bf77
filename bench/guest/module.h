/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Starts and stops a module's moves, and reads its counts.
 */

#include <sys/param.h>
#include <sys/sysctl.h>

#include <security/rerand/rerand.h>

#include <err.h>
#include <string.h>

static struct rerand_status status_of(const char *name) {
  static struct rerand_status all[1024];
  size_t size = sizeof(all);

  if (sysctlbyname(RERAND_STATUS_SYSCTL, all, &size, NULL, 0) != 0)
    err(1, RERAND_STATUS_SYSCTL);
  for (size_t i = 0; i < size / sizeof(*all); i++) {
    if (strcmp(all[i].rs_name, name) == 0)
      return (all[i]);
  }
  errx(1, "%s: not a movable module that is loaded", name);
}

/* A period of 0 stops it. */
static void control(const char *name, uint32_t period_ms) {
  struct rerand_control rc = {
      .rc_enable = period_ms != 0,
      .rc_period_ms = period_ms,
  };

  strlcpy(rc.rc_name, name, sizeof(rc.rc_name));
  if (sysctlbyname(RERAND_CONTROL_SYSCTL, NULL, NULL, &rc, sizeof(rc)) != 0)
    err(1, "%s", name);
}
