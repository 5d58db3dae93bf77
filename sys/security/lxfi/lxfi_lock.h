/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The capability table's locks.  They are taken under the kernel's spin locks
 * and in interrupt filters, and for a few instructions, so they are bare words.
 * The order is bucket, principal, reserve.  Nothing is allocated under one.
 */

#ifndef _SECURITY_LXFI_LXFI_LOCK_H_
#define _SECURITY_LXFI_LXFI_LOCK_H_

#ifdef _KERNEL
#include <sys/param.h>
#include <sys/systm.h>
#include <sys/proc.h>

#include <machine/cpu.h>

/* After a panic, or in the debugger; see lxfi_halt.c. */
extern const volatile int lxfi_halts;
#define lxfi_halted() __predict_false(lxfi_halts != 0)
#else
#include <sched.h>

#define intr_disable()	    0
#define intr_restore(flags) ((void)(flags))
#define lxfi_halted()	    0
#define cpu_spinwait()	    sched_yield()
#endif

/* Within another lock, interrupts are off already. */
static inline void
lxfi_lock_nested(unsigned *lock)
{
	while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE) != 0) {
		while (__atomic_load_n(lock, __ATOMIC_RELAXED) != 0)
			cpu_spinwait();
	}
}

static inline void
lxfi_unlock_nested(unsigned *lock)
{
	__atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}

static inline long
lxfi_lock(unsigned *lock)
{
	long flags = intr_disable();

	lxfi_lock_nested(lock);
	return (flags);
}

static inline void
lxfi_unlock(unsigned *lock, long flags)
{
	lxfi_unlock_nested(lock);
	intr_restore(flags);
}

#endif /* !_SECURITY_LXFI_LXFI_LOCK_H_ */
