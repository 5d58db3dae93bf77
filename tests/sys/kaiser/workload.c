/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Crosses into the kernel in every way, for ever, while tests/outside watches.
 */

#include <err.h>
#include <stdio.h>

#include "crossings.h"

#define PAUSE 200000

int
main(void)
{
	catch_signals();
	puts("ready");
	fflush(stdout);
	for (;;) {
		for (size_t i = 0; i < nitems(crossings); i++) {
			if (signal_from(crossings[i].make) !=
			    crossings[i].signal)
				errx(1, "%s went wrong", crossings[i].name);
		}
		for (volatile int i = 0; i < PAUSE; i++)
			continue;
	}
}
