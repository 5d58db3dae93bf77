/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Ways for the other test modules to exchange functions with this one.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kobj.h>
#include <sys/sysctl.h>
#include <sys/taskqueue.h>

#include "cfi_test.h"

static void
own_task(void *arrival, int value)
{
	*(int *)arrival = value;
}

struct task cfi_test_own_task = { .ta_func = own_task }, cfi_test_peer_task;

/* The peer's task calls ours in turn. */
static int
call_task(void)
{
	int arrival = CFI_TEST_NOWHERE;

	if (cfi_test_peer_task.ta_func != NULL)
		cfi_test_peer_task.ta_func(&arrival, 0);
	return (arrival);
}
CFI_TEST_VALUE(call_task, call_task(), "Call the peer through a struct task");

static int
lent(void)
{
	return (CFI_TEST_RELAYED);
}

cfi_test_function_t *
cfi_test_lend(void)
{
	return (lent);
}

int
cfi_test_call_back(cfi_test_function_t *function)
{
	return (function());
}

struct kobjop_desc cfi_test_method_desc = { 0,
	{ &cfi_test_method_desc, (kobjop_t)kobj_error_method } };

int
cfi_test_call_method(struct kobj *object)
{
	kobjop_t _m;

	KOBJOPLOOKUP(object->ops, cfi_test_method);
	return (((int (*)(struct kobj *))_m)(object));
}

/* For cfi_test_caller. */
struct kobj_class *cfi_test_class;
struct kobjop_desc cfi_test_operations_desc = { 0,
	{ &cfi_test_operations_desc, (kobjop_t)kobj_error_method } };
