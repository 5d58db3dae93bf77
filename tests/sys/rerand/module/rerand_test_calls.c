/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A unit of its own, so that calls to it go through the local GOT.
 */

#include <sys/types.h>

#include "rerand_test.h"

/* Volatile, so that each call really passes through a wrapper. */
static volatile struct rerand_test_calls calls = RERAND_TEST_CALLS;

uint64_t
rerand_test_compute(uint64_t x)
{
	return (rerand_test_mix(&calls, x));
}

uint64_t
rerand_test_where(void)
{
	uint64_t here;

	__asm __volatile("leaq 0(%%rip), %0" : "=r"(here));
	return (here);
}
