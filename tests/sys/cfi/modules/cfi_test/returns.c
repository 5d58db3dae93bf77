/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Functions that overwrite their own return address.  Each stray return leads
 * to code that notes its arrival and ends the thread, so it harms no kernel.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kthread.h>
#include <sys/sysctl.h>

#include "cfi_test.h"

#ifdef CFI_TABLES
#include <security/cfi/cfi.h>
#else
#define cfi_expect_violation(image)
#endif

static void *volatile other_site;
static volatile bool armed;
static int arrivals;

SYSCTL_INT(_debug_cfi_test, OID_AUTO, stray_returns, CTLFLAG_RD, &arrivals, 0,
    "Stray returns that went through");

static __noinline void
cfi_test_arrive(void)
{
	arrivals++;
	cfi_expect_violation(NULL);
	kthread_exit();
}

static __noinline void
cfi_test_note_site(void)
{
	other_site = __builtin_return_address(0);
}

static __noinline void
cfi_test_other_caller(void)
{
	cfi_test_note_site();
	if (armed)
		cfi_test_arrive();
}

static __noinline void
cfi_test_smash(void *to)
{
	armed = true;
	((void *volatile *)__builtin_frame_address(0))[1] = to;
}

static int
cfi_test_return_to_entry(void)
{
	cfi_test_smash(cfi_test_arrive);
	return (CFI_TEST_LEGAL);
}
CFI_TEST_SITE(return_to_entry, cfi_test_return_to_entry);

static int
cfi_test_return_to_site(void)
{
	armed = false;
	cfi_test_other_caller();
	cfi_test_smash(other_site);
	return (CFI_TEST_LEGAL);
}
CFI_TEST_SITE(return_to_site, cfi_test_return_to_site);
