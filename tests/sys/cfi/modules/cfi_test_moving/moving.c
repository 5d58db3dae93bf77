/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Calls the handler that root can overwrite, from code that moves.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/module.h>
#include <sys/sysctl.h>

#include "../cfi_test/cfi_test.h"

int cfi_test_moving_event(module_t, int, void *);

/* First, since reports give the first function the name of its section. */
int
cfi_test_moving_event(module_t module __unused, int event, void *arg __unused)
{
	return (event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP);
}

static int
cfi_test_moving_site(void)
{
	return (cfi_test_victim.handler());
}
CFI_TEST_SITE(call_moving, cfi_test_moving_site);

static moduledata_t moving_module = { "cfi_test_moving", cfi_test_moving_event,
	NULL };
DECLARE_MODULE(cfi_test_moving, moving_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
MODULE_DEPEND(cfi_test_moving, cfi_test, 1, 1, 1);
