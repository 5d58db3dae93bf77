/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A module that does nothing, for tests of whether it may be loaded.
 */

#include <sys/param.h>
#include <sys/errno.h>
#include <sys/kernel.h>
#include <sys/module.h>

static int
empty_event(module_t module __unused, int event, void *arg __unused)
{
	return (event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP);
}

static moduledata_t empty_module = { "cfi_test_empty", empty_event, NULL };
DECLARE_MODULE(cfi_test_empty, empty_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
