/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Adds a target to a set of a module that was loaded before this one.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/module.h>
#include <sys/sysctl.h>

#include "../cfi_test/cfi_test.h"

static int
peer_hook(void)
{
	return (CFI_TEST_PEER);
}

static int
peer_event(module_t module __unused, int event, void *arg __unused)
{
	switch (event) {
	case MOD_LOAD:
		cfi_test_peer_hook = peer_hook;
		return (0);
	case MOD_UNLOAD:
		cfi_test_peer_hook = NULL;
		return (0);
	default:
		return (EOPNOTSUPP);
	}
}

static moduledata_t peer_module = { "cfi_test_peer", peer_event, NULL };
DECLARE_MODULE(cfi_test_peer, peer_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
MODULE_DEPEND(cfi_test_peer, cfi_test, 1, 1, 1);
