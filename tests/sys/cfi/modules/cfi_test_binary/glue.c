/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The source that comes with a vendor's object.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kobj.h>
#include <sys/module.h>
#include <sys/sysctl.h>

#include "vendor.h"

cfi_test_function_t glue_echoed, glue_kept;

int
glue_echoed(void)
{
	return (CFI_TEST_RELAYED);
}

/* Its address is taken, but never given to the vendor's code. */
int
glue_kept(void)
{
	return (CFI_TEST_PEER);
}
static cfi_test_function_t *volatile kept = glue_kept;

CFI_TEST_VALUE(vendor_relay, vendor_relay(), "Pass a function on");
CFI_TEST_VALUE(vendor_echo, vendor_echo(glue_echoed)(), "Get a function back");
CFI_TEST_VALUE(vendor_dispatch, vendor_dispatch(), "Have a method called");
CFI_TEST_VALUE(glue_kept, kept(), "Call the glue's own function");

static int
glue_event(module_t module __unused, int event, void *arg __unused)
{
	if (event != MOD_LOAD && event != MOD_UNLOAD)
		return (EOPNOTSUPP);
	vendor_hook(event == MOD_LOAD);
	return (0);
}

static moduledata_t glue_module = { "cfi_test_glue", glue_event, NULL };
DECLARE_MODULE(cfi_test_glue, glue_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
MODULE_DEPEND(cfi_test_glue, cfi_test, 1, 1, 1);
