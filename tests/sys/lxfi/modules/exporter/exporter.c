/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * An isolated module with two functions for other modules.  Only the first is
 * declared in exporter.lxfi.
 */

#include <sys/param.h>
#include <sys/kernel.h>
#include <sys/module.h>

#include "exporter.h"

void
exporter_declared(int *answer)
{
	*answer = 42;
}

void
exporter_undeclared(int *answer)
{
	*answer = -42;
}

MODULE_VERSION(lxfi_exporter, 1);
