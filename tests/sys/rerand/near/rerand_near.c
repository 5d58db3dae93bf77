/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A module that is not position-independent, and uses one that is far away.
 */

#include <sys/param.h>
#include <sys/kernel.h>
#include <sys/module.h>

#include "../probe/rerand_probe.h"

static int
handle_event(module_t module __unused, int event __unused, void *arg __unused)
{
	return (rerand_probe_zero);
}

static moduledata_t near_module = { "rerand_near", handle_event, NULL };
DECLARE_MODULE(rerand_near, near_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
MODULE_DEPEND(rerand_near, rerand_probe, 1, 1, 1);
