/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A module that moves rerand_test.ko faster than any period, and looks into the
 * space.  See ../request.h.
 */

#ifndef _RERAND_PROBE_H_
#define _RERAND_PROBE_H_

/* Makes that many moves, and answers with the address of each. */
#define RERAND_PROBE_SAMPLE	 "debug.rerand_probe.sample"
#define RERAND_PROBE_SAMPLE_MAX	 65536
/* Tries a move while it holds all of the machine's free memory. */
#define RERAND_PROBE_STARVE	 "debug.rerand_probe.starve"
/* The pages of the space's tables, and its shootdowns so far. */
#define RERAND_PROBE_PAGES	 "debug.rerand_probe.pages"
#define RERAND_PROBE_SHOOTDOWNS	 "debug.rerand_probe.shootdowns"
/* The top-level entry for an address in the caller's tables for user mode. */
#define RERAND_PROBE_USER_ENTRY	 "debug.rerand_probe.user_entry"
/* Starts a kernel thread that lives in this module until it is unloaded. */
#define RERAND_PROBE_THREAD	 "debug.rerand_probe.thread"
/* Puts the argument on a thread's stack, frees that, and reads the place. */
#define RERAND_PROBE_FREED_STACK "debug.rerand_probe.freed_stack"

#ifdef _KERNEL
/* Out of the reach of rerand_near.ko. */
extern int rerand_probe_zero;
#endif

#endif /* !_RERAND_PROBE_H_ */
