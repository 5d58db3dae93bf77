/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A movable module that tells how it was called.  See ../request.h.
 */

#ifndef _RERAND_CALLS_H_
#define _RERAND_CALLS_H_

/* The borrowed stack's base, or 0 on its own. */
#define CALLS_STACK   "debug.rerand_calls.stack"
/* What a return address is xored with. */
#define CALLS_KEY     "debug.rerand_calls.key"
/* 1 if the argument's page is mapped. */
#define CALLS_MAPPED  "debug.rerand_calls.mapped"
/* How many calls have come to "wait" or "stall". */
#define CALLS_WAITING "debug.rerand_calls.waiting"

/* Uses what in FreeBSD depends on td_kstack.  From here on, 0 is success. */
#define CALLS_KERNEL	 "debug.rerand_calls.kernel"
/* Calls through wrappers of unusual types. */
#define CALLS_SIGNATURES "debug.rerand_calls.signatures"
/* Sleeps for so many milliseconds, with a full frame. */
#define CALLS_SLEEP	 "debug.rerand_calls.sleep"
/* Likewise, but busy, and with timer interrupts. */
#define CALLS_SPIN	 "debug.rerand_calls.spin"
/* Waits until that many calls have come. */
#define CALLS_WAIT	 "debug.rerand_calls.wait"
/* Likewise, and holds the mover up meanwhile. */
#define CALLS_STALL	 "debug.rerand_calls.stall"
/* Starts a thread and a process that end inside. */
#define CALLS_EXIT	 "debug.rerand_calls.exit"
/* Leaves two wrappers by longjmp(); with 1, a stack too. */
#define CALLS_LONGJMP	 "debug.rerand_calls.longjmp"
/* Recurses until the kernel panics; with 1, as if it had no debugger. */
#define CALLS_OVERFLOW	 "debug.rerand_calls.overflow"

#endif /* !_RERAND_CALLS_H_ */
