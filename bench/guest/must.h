/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Ends the program if a system call fails.
 */

#include <err.h>

#define MUST(call)                                                             \
  do {                                                                         \
    if ((call) == -1)                                                          \
      err(1, "%s", #call);                                                     \
  } while (0)
