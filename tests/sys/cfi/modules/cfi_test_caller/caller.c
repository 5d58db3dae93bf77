/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Calls through a struct that it gets from a method of foreign code, which uses
 * none of this module's symbols.  A frame buffer's driver is such code.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kobj.h>
#include <sys/malloc.h>
#include <sys/module.h>
#include <sys/sysctl.h>

#include "../cfi_test/cfi_test.h"

static int
call_operation(void)
{
	kobj_t object = kobj_create(cfi_test_class, M_TEMP, M_WAITOK);
	struct cfi_test_operations *operations;
	kobjop_t _m;

	KOBJOPLOOKUP(object->ops, cfi_test_operations);
	operations = ((struct cfi_test_operations * (*)(void)) _m)();
	kobj_delete(object, M_TEMP);
	return (operations->run());
}
CFI_TEST_VALUE(call_operation, call_operation(), "Call what a method returns");

static int
caller_event(module_t module __unused, int event, void *arg __unused)
{
	return (event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP);
}

static moduledata_t caller_module = { "cfi_test_caller", caller_event, NULL };
DECLARE_MODULE(cfi_test_caller, caller_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
MODULE_DEPEND(cfi_test_caller, cfi_test, 1, 1, 1);
