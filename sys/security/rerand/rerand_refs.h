/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Counts the calls inside each mapping of a module.  The caller's side is in
 * the wrappers, and tests/model/mappings.pml checks the two together.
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
 * A is locked and a fence follows C: either B sees C and the caller backs out,
 * or E sees A.  D pairs with F and comes before E, so each exit that is counted
 * has its entry counted too, though a call may leave on another CPU.  Equal
 * sums therefore mean that every call has left.  One signed count per CPU would
 * not do: a caller that backs out could cancel one that is inside.
 *
 * Counts are never reset or freed while the module is loaded, so a caller may
 * stall for any time before A.  If its slot is current again by B, it has
 * entered the new mapping there, which B's pairing with C makes visible.
 *
 * A and F are one instruction each, relative to %gs, so only a count's own CPU
 * writes it.  Callers take no lock and never wait, and may be in any context.
 */

#ifndef _SECURITY_RERAND_RERAND_REFS_H_
#define _SECURITY_RERAND_RERAND_REFS_H_

#include <security/rerand/rerand_format.h>

#ifndef _KERNEL
#include <stdbool.h>
#include <stddef.h>
#endif

/* From one CPU's %gs to the next one's. */
#define RERAND_CPU_STRIDE 4096

/* Where a test may let other threads run. */
#ifndef RERAND_REFS_RACE
#define RERAND_REFS_RACE()
#endif

struct rerand_refs {
	struct {
		struct rerand_counts *counts; /* the first CPU's */
		void *item;		      /* that memory, to uma(9) */
	} rr_banks[RERAND_BANKS];
	unsigned rr_nbanks;
	unsigned rr_ncpus;
	unsigned rr_current;
	const struct rerand_image *rr_image;

	uint64_t rr_stack_misses;
	/* Its share of the totals, less the totals while it is moving. */
	uint64_t rr_stacks_allocated;
	uint64_t rr_stacks_freed;
};

/* One CPU's counts for the bank that a slot is in. */
static inline struct rerand_counts *
rerand_refs_counts(const struct rerand_refs *refs, size_t cpu, unsigned slot)
{
	return (refs->rr_banks[slot / RERAND_SLOTS].counts +
	    cpu * (RERAND_CPU_STRIDE / sizeof(struct rerand_counts)));
}

static inline uint64_t *
rerand_refs_entered(const struct rerand_refs *refs, size_t cpu, unsigned slot)
{
	return (&rerand_refs_counts(refs, cpu, slot)
		->rn_entered[slot % RERAND_SLOTS]);
}

static inline uint64_t *
rerand_refs_left(const struct rerand_refs *refs, size_t cpu, unsigned slot)
{
	return (
	    &rerand_refs_counts(refs, cpu, slot)->rn_left[slot % RERAND_SLOTS]);
}

static inline unsigned
rerand_refs_current(const struct rerand_refs *refs)
{
	return (refs->rr_current);
}

static inline bool
rerand_refs_idle(const struct rerand_refs *refs, unsigned slot)
{
	uint64_t entered, left;
	unsigned cpu;

	entered = left = 0;
	for (cpu = 0; cpu < refs->rr_ncpus; cpu++)
		left += __atomic_load_n(rerand_refs_left(refs, cpu, slot),
		    __ATOMIC_ACQUIRE);
	RERAND_REFS_RACE();
	for (cpu = 0; cpu < refs->rr_ncpus; cpu++)
		entered += __atomic_load_n(rerand_refs_entered(refs, cpu, slot),
		    __ATOMIC_SEQ_CST);
	return (entered == left);
}

/* rerand_refs.c */
void rerand_refs_create(const struct rerand_image *);
/* Adds the counts of one more bank, unless memory is short. */
bool rerand_refs_grow(struct rerand_refs *, int wait);
void rerand_refs_destroy(struct rerand_refs *);
/* Sends new calls to a slot.  There is one mover at a time. */
void rerand_refs_switch(struct rerand_refs *, unsigned slot);
/* In place of the exit of a call that will never return to its wrapper. */
void rerand_refs_leave(struct rerand_refs *, unsigned slot);
/* The calls that have ever entered the first so many slots. */
uint64_t rerand_refs_calls(const struct rerand_refs *, unsigned slots);

#endif /* !_SECURITY_RERAND_RERAND_REFS_H_ */
