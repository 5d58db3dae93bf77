/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Adds targets to the sets of a module that was loaded before this one.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/linker.h>
#include <sys/module.h>
#include <sys/sysctl.h>
#include <sys/taskqueue.h>
#include <sys/timetc.h>

#include "../cfi_test/cfi_test.h"

static int
peer_hook(void)
{
	return (CFI_TEST_PEER);
}

static void
peer_task(void *arrival, int pending __unused)
{
	cfi_test_own_task.ta_func(arrival, CFI_TEST_PEER);
}

CFI_TEST_VALUE(equal_in_peer,
    (cfi_test_victim.other_field == cfi_test_other_field) +
	(cfi_test_victim.in_kernel == strtol),
    "How many of two pointers equal those that the peer takes");

/* Static in kern_tc.c, where the kernel linker finds it.  It counts its calls.
 */
extern timecounter_get_t dummy_get_timecount;
static timecounter_get_t *volatile by_name = dummy_get_timecount;
CFI_TEST_VALUE(call_static, by_name(NULL), "Call a static function by pointer");

static int
call_looked_up(void)
{
	__typeof(strtouq) *parse = (__typeof(strtouq) *)
	    linker_file_lookup_symbol(linker_kernel_file, "strtouq", 0);
	void (*absent)(void) = (void (*)(
	    void))linker_file_lookup_symbol(linker_kernel_file,
	    "no_such_function", 0);

	if (absent != NULL)
		absent();
	return (parse("42", NULL, 10));
}
CFI_TEST_VALUE(call_looked_up, call_looked_up(),
    "Call a function found by name");

static int
peer_event(module_t module __unused, int event, void *arg __unused)
{
	switch (event) {
	case MOD_LOAD:
		cfi_test_peer_hook = peer_hook;
		cfi_test_peer_task.ta_func = peer_task;
		return (0);
	case MOD_UNLOAD:
		cfi_test_peer_hook = NULL;
		cfi_test_peer_task.ta_func = NULL;
		return (0);
	default:
		return (EOPNOTSUPP);
	}
}

static moduledata_t peer_module = { "cfi_test_peer", peer_event, NULL };
DECLARE_MODULE(cfi_test_peer, peer_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
MODULE_DEPEND(cfi_test_peer, cfi_test, 1, 1, 1);
