/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the tests ask of the module, through debug.kaiser_test.
 */

#ifndef _KAISER_TEST_H_
#define _KAISER_TEST_H_

#include <sys/types.h>

enum kaiser_test_request {
	KAISER_TEST_LOOK,
	KAISER_TEST_OWN_NMI,	/* interrupts the module's own code */
	KAISER_TEST_STORM,	/* CPU 1 sends NMIs to CPU 0 from now on */
	KAISER_TEST_BREAKPOINT, /* on the entry of system calls, until an NMI */
	KAISER_TEST_INVALIDATE, /* visits user mode's tables, many times */
	KAISER_TEST_TAMPER,	/* shows or hides the page after the text */
	KAISER_TEST_VECTOR,	/* asks for an interrupt entry in the module */
};

struct kaiser_test_state {
	uint64_t user_nmis;
	uint64_t kernel_nmis;
	uint64_t visiting_nmis; /* that came in such a visit */
	uint64_t nmi_frame;	/* where the last one's handler found it */
	uint64_t nmi_stack;	/* the %rsp that it interrupted */
	uint64_t wrong_cpu;	/* NMIs whose %gs was another CPU's */
	uint64_t text, data, stack, direct; /* the module's, and a page's */
	uint64_t global;		    /* how many of those are global */
	uint64_t cr4;
	int64_t vector;
};

#endif /* !_KAISER_TEST_H_ */
