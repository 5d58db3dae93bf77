/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Knows when the kernel has stopped, for a panic or the debugger.  Checks pass
 * then, and the kernel's own flag for it is writable, so they read a sealed
 * count instead.  Both take the console just after they stop the other
 * processors.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/cons.h>

#include "../cfi/cfi.h"
#include "lxfi_lock.h"

__typeof(cngrab) lxfi_cngrab, lxfi_cngrab_real;
__typeof(cnungrab) lxfi_cnungrab, lxfi_cnungrab_real;

int CFI_SEALED lxfi_halts = 0;

static void
count_halt(int change)
{
	int halts = lxfi_halts + change;

	if (SCHEDULER_STOPPED() && halts >= 0)
		cfi_write(&lxfi_halts, &halts, sizeof(halts));
}

void
lxfi_cngrab(void)
{
	count_halt(1);
	lxfi_cngrab_real();
}

void
lxfi_cnungrab(void)
{
	lxfi_cnungrab_real();
	count_halt(-1);
}
