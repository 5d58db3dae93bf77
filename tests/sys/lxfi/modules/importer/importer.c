/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Calls a function of the isolated lxfi_exporter as it loads.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/module.h>
#include <sys/sysctl.h>

#include "../exporter/exporter.h"

#ifndef IMPORTED
#define IMPORTED exporter_declared
#endif

static int answer;
SYSCTL_INT(_debug, OID_AUTO, lxfi_imported, CTLFLAG_RD, &answer, 0,
    "What the function stored");

static void
ask(void *arg __unused)
{
	IMPORTED(&answer);
}
SYSINIT(lxfi_importer, SI_SUB_DRIVERS, SI_ORDER_ANY, ask, NULL);

MODULE_DEPEND(lxfi_importer, lxfi_exporter, 1, 1, 1);
