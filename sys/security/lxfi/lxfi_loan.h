/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Loans: capabilities that end with a call or a frame, whatever else is held.
 * The same few are made for every packet, so a loan that ends is only closed.
 * It stays parked in the table, where it gives nothing, and the next one like
 * it takes no lock.  An open loan is a record like any other to those who
 * search, check a pointer's writers, or revoke.
 *
 *	           claim lc_idle, and open               close
 *	parked  ---------------------------->  open  ------------->  parked
 *
 * Whoever has claimed a loan is alone in opening or retiring it, and in
 *changing its slot of lm_parked.  A revocation closes it, and adds records for
 *what it leaves.  The borrower then finds it closed, and retires those.
 */

#ifndef _SECURITY_LXFI_LXFI_LOAN_H_
#define _SECURITY_LXFI_LXFI_LOAN_H_

#include "lxfi_cap.h"

/* lxfi_loan.c.  Puts a record for each page on a list; false if out of memory.
 */
bool lxfi_lend(struct lxfi_principal *, struct lxfi_cap **loans, uint64_t type,
    uintptr_t, size_t);
/* Retires what is left of a claimed loan, and either parks or retires it. */
LXFI_RARE void lxfi_settle(struct lxfi_cap *);
/* Retires the parked loans of a module that no thread is in. */
void lxfi_unpark(struct lxfi_module *);

/*
 * A loan can park in either of two slots.  Instances take turns on the same
 * stacks, so a few have their own slots for an address, and the rest share.
 */
LXFI_INLINE struct lxfi_cap **
lxfi_parking(const struct lxfi_principal *p, uintptr_t base)
{
	return (
	    &p->lp_module->lm_parked[2 * lxfi_hint(p->lp_number % 4, base)]);
}

/* Pairs with the release in lxfi_park(). */
LXFI_INLINE bool
lxfi_claim(struct lxfi_cap *cap)
{
	return (__atomic_exchange_n(&cap->lc_idle, false, __ATOMIC_ACQUIRE));
}

LXFI_INLINE void
lxfi_park(struct lxfi_cap *cap)
{
	__atomic_store_n(&cap->lc_idle, true, __ATOMIC_RELEASE);
}

/* Until the loan is claimed, its base may change. */
LXFI_INLINE bool
lxfi_matches(const struct lxfi_cap *cap, const struct lxfi_principal *p,
    uint64_t type, uintptr_t base, size_t size)
{
	return (LXFI_READ(cap->lc_base) == base && cap->lc_size == size &&
	    cap->lc_type == type && cap->lc_owner == p);
}

/* The fast path of lxfi_lend().  False only means "make one". */
LXFI_INLINE bool
lxfi_reopen(struct lxfi_principal *p, struct lxfi_cap **loans, uint64_t type,
    uintptr_t base, size_t size)
{
	struct lxfi_cap **slots = lxfi_parking(p, base);
	struct lxfi_cap *cap = LXFI_RECORD(slots[0]);

	if (!lxfi_matches(cap, p, type, base, size)) {
		cap = LXFI_RECORD(slots[1]);
		if (!LXFI_LIKELY(lxfi_matches(cap, p, type, base, size)))
			return (false);
	}
	if (!LXFI_LIKELY(lxfi_claim(cap)))
		return (false);
	if (!LXFI_LIKELY(cap->lc_base == base)) {
		lxfi_park(cap);
		return (false);
	}
	cap->lc_alike = *loans;
	*loans = cap;
	LXFI_SET(cap->lc_open, base);
	return (true);
}

/* Ends the loan of the first record on a list. */
LXFI_INLINE void
lxfi_recall(struct lxfi_cap **loans)
{
	struct lxfi_cap *cap = *loans;

	*loans = cap->lc_alike;
	if (LXFI_LIKELY(__atomic_exchange_n(&cap->lc_open, LXFI_CLOSED,
			    __ATOMIC_RELAXED) != LXFI_CLOSED &&
		cap->lc_parks))
		lxfi_park(cap);
	else
		lxfi_settle(cap);
}

#endif /* !_SECURITY_LXFI_LXFI_LOAN_H_ */
