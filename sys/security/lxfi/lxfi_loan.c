/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The slow paths of a loan; lxfi_loan.h has the protocol.
 */

#include "lxfi_loan.h"
#include "lxfi_table.h"

void
lxfi_settle(struct lxfi_cap *loan)
{
	struct lxfi_bucket *bucket = lxfi_bucket(loan->lc_base);
	struct lxfi_cap *cap, **link = &bucket->lb_chains[LXFI_LOANS];
	uintptr_t base = loan->lc_base;
	bool parks = loan->lc_parks;
	long flags = lxfi_lock(&bucket->lb_lock);
	bool taken = loan->lc_taken;

	loan->lc_taken = false;

	while ((cap = *link) != NULL) {
		if (cap->lc_whole == loan && (cap != loan || !parks))
			lxfi_retire(link, LXFI_LOANS);
		else
			link = &cap->lc_next;
	}
	lxfi_unlock(&bucket->lb_lock, flags);

	/* Or to make a mutex of lent bytes, and destroy it, would keep them. */
	if (taken && loan->lc_type == LXFI_WRITE)
		lxfi_reclaim(loan->lc_module, base, loan->lc_size);
	if (parks)
		lxfi_park(loan);
}

/* Gives a new loan the place of an older one, unless that is in use. */
static void
find_parking(struct lxfi_principal *p, struct lxfi_cap *cap)
{
	unsigned turn = LXFI_READ(p->lp_module->lm_turn);
	struct lxfi_cap **slot = lxfi_parking(p, cap->lc_base) + (turn >> 31);
	struct lxfi_cap *old = LXFI_RECORD(*slot), *expected = old;

	/* At random, or two loans could drive each other out for ever. */
	LXFI_SET(p->lp_module->lm_turn, turn * 69069 + 1);
	if (old != &lxfi_nothing && !lxfi_claim(old))
		return;

	/* By the time of the claim, that loan may have parked somewhere else.
	 */
	cap->lc_parks = __atomic_compare_exchange_n(slot, &expected, cap, false,
	    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	if (old != &lxfi_nothing) {
		old->lc_parks = !cap->lc_parks;
		lxfi_settle(old);
	}
}

bool
lxfi_lend(struct lxfi_principal *p, struct lxfi_cap **loans, uint64_t type,
    uintptr_t base, size_t size)
{
	/* A buffer would drive out all the others, and seldom comes back. */
	bool small = size <= LXFI_PAGE_SIZE;

	if (lxfi_wraps(base, size))
		return (false);
	for (size_t n; size != 0; base += n, size -= n) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		struct lxfi_cap *cap;
		long flags;

		n = lxfi_in_page(base, size);
		if (lxfi_reopen(p, loans, type, base, n))
			continue;
		lxfi_provide();
		flags = lxfi_lock(&bucket->lb_lock);
		if ((cap = lxfi_insert(p, type, base, n, LXFI_LENT)) != NULL)
			cap->lc_whole = cap;
		lxfi_unlock(&bucket->lb_lock, flags);
		if (cap == NULL)
			return (false);
		cap->lc_parks = false;
		cap->lc_alike = *loans;
		*loans = cap;
		if (small)
			find_parking(p, cap);
	}
	return (true);
}

void
lxfi_unpark(struct lxfi_module *m)
{
	for (size_t i = 0; i < LXFI_PARKED; i++) {
		struct lxfi_cap *cap = m->lm_parked[i];

		if (cap != &lxfi_nothing) {
			cap->lc_idle = cap->lc_parks = false;
			lxfi_settle(cap);
		}
	}
}
