/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Counts the calls inside each mapping of a module.  The host tests compile
 * this same file, so it uses the compiler's atomics and nothing of the kernel.
 *
 * Invariant: once a slot has stopped being current and has then been seen idle,
 * no call is inside it, and none enters until it is current again.
 *
 *	caller				mover
 *	s = current			set up slot n
 *	entered[s]++	      (A)	current = n			(C)
 *	current != s? undo    (B)	sum left[s] over CPUs		(D)
 *	... run, perhaps sleep ...	sum entered[s] over CPUs	(E)
 *	left[s]++	      (F)	equal? tear down slot s
 *
 * A, B, C and E are sequentially consistent: either B sees C and the caller
 * backs out, or E sees A.  D pairs with F and comes before E, so each exit that
 * is counted has its entry counted too, though a call may leave on another CPU.
 * Equal sums therefore mean that every call has left.  One signed count per CPU
 * would not do: a caller that backs out could cancel one that is inside.
 *
 * Counts are never reset or freed while the module is loaded, so a caller may
 * stall for any time before A.  If its slot is current again by B, it has
 * entered the new mapping there, which B's pairing with C makes visible.
 *
 * The CPU number only spreads the cache traffic, and may be stale.  Callers
 *take no lock and never wait for the mover, so they may be in any context.
 */

#ifndef _SECURITY_RERAND_RERAND_REFS_H_
#define _SECURITY_RERAND_RERAND_REFS_H_

#include <security/rerand/rerand_format.h>

#ifndef _KERNEL
#include <stdbool.h>
#include <stddef.h>
#endif

/* Two lines, since x86 fetches them in pairs. */
#define RERAND_REFS_ALIGN 128

/* Where a test may let other threads run. */
#ifndef RERAND_REFS_RACE
#define RERAND_REFS_RACE()
#endif

struct rerand_count {
	uint64_t rn_entered;
	uint64_t rn_left;
};

/* Starts out zeroed, but for rr_ncpus. */
struct rerand_refs {
	unsigned rr_current;
	unsigned rr_ncpus;
	_Alignas(
	    RERAND_REFS_ALIGN) struct rerand_count rr_counts[][RERAND_SLOTS];
};

static inline size_t
rerand_refs_size(unsigned ncpus)
{
	return (sizeof(struct rerand_refs) +
	    sizeof(struct rerand_count[RERAND_SLOTS]) * ncpus);
}

static inline unsigned
rerand_refs_current(const struct rerand_refs *refs)
{
	return (__atomic_load_n(&refs->rr_current, __ATOMIC_SEQ_CST));
}

static inline void
rerand_refs_leave(struct rerand_refs *refs, unsigned cpu, unsigned slot)
{
	__atomic_fetch_add(&refs->rr_counts[cpu][slot].rn_left, 1,
	    __ATOMIC_RELEASE);
}

/* Returns the slot that the caller now holds. */
static inline unsigned
rerand_refs_enter(struct rerand_refs *refs, unsigned cpu)
{
	unsigned slot;

	for (;;) {
		slot = rerand_refs_current(refs);
		RERAND_REFS_RACE();
		__atomic_fetch_add(&refs->rr_counts[cpu][slot].rn_entered, 1,
		    __ATOMIC_SEQ_CST);
		if (rerand_refs_current(refs) == slot)
			return (slot);
		rerand_refs_leave(refs, cpu, slot);
	}
}

/* Sends new calls to a slot.  There is one mover at a time. */
static inline void
rerand_refs_switch(struct rerand_refs *refs, unsigned slot)
{
	__atomic_store_n(&refs->rr_current, slot, __ATOMIC_SEQ_CST);
}

static inline bool
rerand_refs_idle(const struct rerand_refs *refs, unsigned slot)
{
	uint64_t entered, left;
	unsigned cpu;

	entered = left = 0;
	for (cpu = 0; cpu < refs->rr_ncpus; cpu++)
		left += __atomic_load_n(&refs->rr_counts[cpu][slot].rn_left,
		    __ATOMIC_ACQUIRE);
	RERAND_REFS_RACE();
	for (cpu = 0; cpu < refs->rr_ncpus; cpu++)
		entered +=
		    __atomic_load_n(&refs->rr_counts[cpu][slot].rn_entered,
			__ATOMIC_SEQ_CST);
	return (entered == left);
}

#endif /* !_SECURITY_RERAND_RERAND_REFS_H_ */
