/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A movable module that tells how it was called.  A request is the new value of
 * the sysctl, and the answer its old one.
 */

#ifndef _RERAND_CALLS_H_
#define _RERAND_CALLS_H_

#define RERAND_CALLS_SYSCTL "debug.rerand_calls"

/* All but the first two answer 0 for success. */
enum rerand_calls_request {
	CALLS_STACK,	  /* the borrowed stack's base, or 0 on its own */
	CALLS_KEY,	  /* what a return address is xored with */
	CALLS_MAPPED,	  /* 1 if the argument's page is mapped */
	CALLS_KERNEL,	  /* uses what in FreeBSD depends on td_kstack */
	CALLS_SIGNATURES, /* calls through wrappers of unusual types */
	CALLS_SLEEP,	  /* for so many milliseconds, with a full frame */
	CALLS_SPIN,	  /* likewise, but busy, and with timer interrupts */
	CALLS_WAIT,	  /* until that many calls are waiting */
	CALLS_EXIT,	  /* starts a thread and a process that end inside */
	CALLS_LONGJMP, /* leaves two wrappers by longjmp(); with 1, a stack too
			*/
	CALLS_OVERFLOW /* recurses until the kernel panics */
};

struct rerand_calls_query {
	uint64_t rq_request;
	uint64_t rq_argument;
};

#endif /* !_RERAND_CALLS_H_ */
