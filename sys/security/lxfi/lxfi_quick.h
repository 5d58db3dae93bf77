/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The usual grant and transfer: of an object within a page, which is given
 * whole to one principal and taken whole from it, as a packet or a request is.
 * These change nothing and return false in any other case, which lxfi_cap.c
 * has.
 */

#ifndef _SECURITY_LXFI_LXFI_QUICK_H_
#define _SECURITY_LXFI_LXFI_QUICK_H_

#include "lxfi_table.h"

/* In a locked page, whether only that chain can have a record in its range. */
LXFI_INLINE bool
lxfi_only_chain(uintptr_t base, unsigned chain)
{
	uint32_t others = chain == LXFI_WIDE ?
	    ~(1u << LXFI_WIDE) :
	    1u << LXFI_WIDE | 1u << LXFI_LOANS;

	return ((lxfi_chains[lxfi_page(base)] & others) == 0);
}

/* The link to the next record of a type that overlaps a range, or to NULL. */
LXFI_INLINE struct lxfi_cap **
lxfi_rival(struct lxfi_cap **link, uint64_t type, uintptr_t base, size_t size)
{
	while (*link != NULL &&
	    ((*link)->lc_type != type || !lxfi_overlaps(*link, base, size)))
		link = &(*link)->lc_next;
	return (link);
}

LXFI_INLINE bool
lxfi_one_page(uintptr_t base, size_t size)
{
	return (size - 1 < LXFI_PAGE_SIZE - base % LXFI_PAGE_SIZE);
}

/* Nobody else holds it, so this serves for lxfi_grant() and lxfi_hand(). */
LXFI_INLINE bool
lxfi_quick_give(struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	struct lxfi_bucket *bucket = lxfi_bucket(base);
	unsigned chain = lxfi_chain(base, size, false);
	bool given;
	long flags;

	if (!LXFI_LIKELY(lxfi_one_page(base, size)))
		return (false);
	flags = lxfi_lock(&bucket->lb_lock);
	given = LXFI_LIKELY(lxfi_only_chain(base, chain) &&
	    *lxfi_rival(&bucket->lb_chains[chain], type, base, size) == NULL &&
	    lxfi_insert(p, type, base, size, LXFI_REUSED) != NULL);
	lxfi_unlock(&bucket->lb_lock, flags);
	return (given);
}

LXFI_INLINE bool
lxfi_quick_take(const struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	struct lxfi_bucket *bucket = lxfi_bucket(base);
	unsigned chain = lxfi_chain(base, size, false);
	struct lxfi_cap *cap, **link;
	bool taken;
	long flags;

	if (!LXFI_LIKELY(lxfi_one_page(base, size)))
		return (false);
	flags = lxfi_lock(&bucket->lb_lock);
	link = lxfi_rival(&bucket->lb_chains[chain], type, base, size);
	taken = LXFI_LIKELY((cap = *link) != NULL && cap->lc_base == base &&
	    cap->lc_size == size && cap->lc_owner == p &&
	    lxfi_only_chain(base, chain) &&
	    *lxfi_rival(&cap->lc_next, type, base, size) == NULL);
	if (taken)
		lxfi_retire(link, chain);
	lxfi_unlock(&bucket->lb_lock, flags);
	return (taken);
}

#endif /* !_SECURITY_LXFI_LXFI_QUICK_H_ */
