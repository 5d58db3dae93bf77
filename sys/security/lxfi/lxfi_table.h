/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * How records are kept.  One hash table, by page, holds every principal's
 * capabilities and names.  A page's bucket is thus its writer set, and to free
 * an object revokes all that concerns it under one lock.
 *
 *	lxfi_table[page] ---> a chain for each cell of 256 bytes
 *	                 ---> one for the records that cross a cell's edge
 *	                 ---> one for loans
 *
 * So a page of mbufs, or of other small objects, has short chains too.
 */

#ifndef _SECURITY_LXFI_LXFI_TABLE_H_
#define _SECURITY_LXFI_LXFI_TABLE_H_

#include "lxfi_lock.h"
#include "lxfi_cap.h"

#define LXFI_CELL_SIZE 256
#define LXFI_WIDE      (LXFI_PAGE_SIZE / LXFI_CELL_SIZE)
#define LXFI_LOANS     (LXFI_WIDE + 1)

/* Blank records: more are allocated, a page at a time, below this number. */
#define LXFI_RESERVE 1024

struct lxfi_bucket {
	unsigned lb_lock;    /* also for its word of lxfi_chains */
	unsigned lb_retired; /* counts the records that have left */
	uint64_t
	    lb_lines; /* those that a WRITE has touched since it was empty */
	struct lxfi_cap *lb_chains[LXFI_LOANS + 1];
};

extern struct lxfi_bucket lxfi_table[LXFI_BUCKETS];
extern size_t lxfi_blanks;
/* What a principal remembers at first.  It is never written. */
extern struct lxfi_cap lxfi_nothing;

/* lxfi_record.c.  Makes a blank record the locked principal's; or NULL. */
struct lxfi_cap *lxfi_adopt(struct lxfi_principal *, uint64_t type, size_t,
    bool loan);

LXFI_INLINE struct lxfi_bucket *
lxfi_bucket(uintptr_t address)
{
	return (&lxfi_table[lxfi_page(address)]);
}

/* How much of a range lies in its first page. */
LXFI_INLINE size_t
lxfi_in_page(uintptr_t base, size_t size)
{
	size_t room = LXFI_PAGE_SIZE - base % LXFI_PAGE_SIZE;

	return (size < room ? size : room);
}

LXFI_INLINE bool
lxfi_wraps(uintptr_t base, size_t size)
{
	return (size != 0 && base + (size - 1) < base);
}

LXFI_INLINE bool
lxfi_overlaps(const struct lxfi_cap *cap, uintptr_t base, size_t size)
{
	return (
	    cap->lc_base - base < size || base - cap->lc_base < cap->lc_size);
}

LXFI_INLINE unsigned
lxfi_cell(uintptr_t address)
{
	return (address % LXFI_PAGE_SIZE / LXFI_CELL_SIZE);
}

/* A page has 64 lines. */
LXFI_INLINE unsigned
lxfi_line(uintptr_t address)
{
	return (address / (LXFI_PAGE_SIZE / 64) % 64);
}

/* The chains that may have a record which overlaps a range within a page. */
LXFI_INLINE uint32_t
lxfi_near(uintptr_t base, size_t size)
{
	uint32_t cells = (2u << lxfi_cell(base + (size - 1))) -
	    (1u << lxfi_cell(base));

	return (LXFI_READ(lxfi_chains[lxfi_page(base)]) &
	    (cells | 1u << LXFI_WIDE | 1u << LXFI_LOANS));
}

/* Each record of those chains.  A break would leave only one of them. */
#define LXFI_FOREACH(cap, base, size)                                       \
	for (uint32_t near = lxfi_near(base, size); near != 0;              \
	    near &= near - 1)                                               \
		for (struct lxfi_cap *cap =                                 \
			 lxfi_bucket(base)->lb_chains[__builtin_ctz(near)]; \
		    cap != NULL; cap = cap->lc_next)

LXFI_INLINE unsigned
lxfi_chain(uintptr_t base, size_t size, bool loan)
{
	if (loan)
		return (LXFI_LOANS);
	return (base % LXFI_CELL_SIZE + size > LXFI_CELL_SIZE ?
		LXFI_WIDE :
		lxfi_cell(base));
}

/* Before a lock is taken under which records may be needed. */
LXFI_INLINE void
lxfi_provide(void)
{
	if (!LXFI_LIKELY(LXFI_READ(lxfi_blanks) >= LXFI_RESERVE))
		lxfi_replenish();
}

/* Where the locked principal's spare records of a sort are, or would be. */
LXFI_INLINE struct lxfi_cap **
lxfi_spares(struct lxfi_principal *p, uint64_t type, size_t size, bool loan)
{
	struct lxfi_cap *cap, **link;

	link = &p->lp_spare[lxfi_hint(type, size) % LXFI_SPARE_LISTS];
	while ((cap = *link) != NULL &&
	    !LXFI_LIKELY(cap->lc_size == size && cap->lc_type == type &&
		cap->lc_loan == loan))
		link = &cap->lc_next;
	return (link);
}

/*
 * Counts a WRITE in each part of its page where a pointer that it overlaps can
 * start, under the bucket's lock.  A count that has reached 128 stays there.
 */
LXFI_INLINE void
lxfi_count_write(uintptr_t base, size_t size, int change)
{
	const size_t part = LXFI_PAGE_SIZE / LXFI_PAGE_PARTS;
	const size_t reach = sizeof(void *) - 1;
	const uint64_t ones = UINT64_MAX / UINT8_MAX;
	uint64_t *counts = &__lxfi_writable[base / LXFI_PAGE_SIZE %
	    (LXFI_WRITABLE_SIZE / LXFI_PAGE_PARTS)];
	size_t at = base % LXFI_PAGE_SIZE;
	size_t first = (at < reach ? 0 : at - reach) / part;
	size_t last = (at + (size - 1)) / part;
	uint64_t touched = ones << 8 * first &
	    ones >> 8 * (LXFI_PAGE_PARTS - 1 - last);

	LXFI_SET(*counts, *counts + change * (touched & ~(*counts >> 7)));
}

enum lxfi_insertion {
	LXFI_OWNED,
	LXFI_LENT,
	LXFI_REUSED, /* owned, and only if the principal has a spare record */
};

/* Adds a live record to its bucket, which is locked; or returns NULL. */
LXFI_INLINE struct lxfi_cap *
lxfi_insert(struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size, enum lxfi_insertion how)
{
	bool loan = how == LXFI_LENT;
	unsigned chain = lxfi_chain(base, size, loan);
	uint32_t *chains = &lxfi_chains[lxfi_page(base)];
	struct lxfi_cap *cap, **link;

	lxfi_lock_nested(&p->lp_lock);
	link = lxfi_spares(p, type, size, loan);
	if (!LXFI_LIKELY((cap = *link) != NULL)) {
		if (how == LXFI_REUSED ||
		    (cap = lxfi_adopt(p, type, size, loan)) == NULL) {
			lxfi_unlock_nested(&p->lp_lock);
			return (NULL);
		}
	} else if (cap->lc_alike == NULL)
		*link = cap->lc_next;
	else {
		*link = cap->lc_alike;
		LXFI_SET((*link)->lc_next, cap->lc_next);
	}
	LXFI_SET(cap->lc_base, base);
	cap->lc_spare = false;
	lxfi_unlock_nested(&p->lp_lock);

	link = &lxfi_bucket(base)->lb_chains[chain];
	LXFI_SET(cap->lc_next, *link);
	/* Pairs with the acquire in lxfi_writer.c. */
	__atomic_store_n(link, cap, __ATOMIC_RELEASE);
	LXFI_SET(*chains, *chains | 1u << chain);
	if (type == LXFI_WRITE) {
		uint64_t *lines = &lxfi_bucket(base)->lb_lines;

		lxfi_count_write(base, size, 1);
		LXFI_SET(*lines,
		    *lines |
			(((uint64_t)2 << lxfi_line(base + (size - 1))) -
			    ((uint64_t)1 << lxfi_line(base))));
	}
	__atomic_store_n(&cap->lc_open, base, __ATOMIC_RELEASE);
	return (cap);
}

/* Takes a record out of that chain of its locked bucket, and makes it spare. */
LXFI_INLINE void
lxfi_retire(struct lxfi_cap **from, unsigned chain)
{
	struct lxfi_cap *cap = *from, **link;
	struct lxfi_principal *p = cap->lc_owner;
	struct lxfi_bucket *bucket = lxfi_bucket(cap->lc_base);
	uint32_t *chains = &lxfi_chains[lxfi_page(cap->lc_base)];

	LXFI_SET(cap->lc_open, LXFI_CLOSED);
	LXFI_SET(*from, cap->lc_next);
	if (bucket->lb_chains[chain] == NULL) {
		LXFI_SET(*chains, *chains & ~(1u << chain));
		if (*chains == 0)
			LXFI_SET(bucket->lb_lines, 0);
	}
	__atomic_store_n(&bucket->lb_retired, bucket->lb_retired + 1,
	    __ATOMIC_RELEASE);
	/* Pairs with the fence in lxfi_writer.c. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	if (cap->lc_type == LXFI_WRITE)
		lxfi_count_write(cap->lc_base, cap->lc_size, -1);
	else if (cap->lc_type == LXFI_NAME)
		lxfi_principal_release(p);

	lxfi_lock_nested(&p->lp_lock);
	link = lxfi_spares(p, cap->lc_type, cap->lc_size, cap->lc_loan);
	cap->lc_spare = true;
	cap->lc_alike = *link;
	LXFI_SET(cap->lc_next, *link != NULL ? (*link)->lc_next : NULL);
	*link = cap;
	lxfi_unlock_nested(&p->lp_lock);
}

#endif /* !_SECURITY_LXFI_LXFI_TABLE_H_ */
