/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The life of a record.  It starts blank, in a reserve for the contexts that
 * cannot allocate.  A principal adopts it, and keeps it until the module goes.
 * It is then blank again, and is never freed.
 */

#include "lxfi_table.h"

#define CHUNK (LXFI_PAGE_SIZE / sizeof(struct lxfi_cap))

struct lxfi_bucket lxfi_table[LXFI_BUCKETS];
uint32_t lxfi_chains[LXFI_BUCKETS];
uint64_t __lxfi_writable[LXFI_WRITABLE_SIZE / LXFI_PAGE_PARTS];
struct lxfi_cap lxfi_nothing = { .lc_open = LXFI_CLOSED };
size_t lxfi_blanks;

static struct lxfi_cap *blanks;
static unsigned blanks_lock;

static void
blank_put(struct lxfi_cap *cap)
{
	long flags = lxfi_lock(&blanks_lock);

	LXFI_SET(cap->lc_next, blanks);
	blanks = cap;
	LXFI_SET(lxfi_blanks, lxfi_blanks + 1);
	lxfi_unlock(&blanks_lock, flags);
}

void
lxfi_replenish(void)
{
	struct lxfi_cap *chunk;

	while (LXFI_READ(lxfi_blanks) < LXFI_RESERVE &&
	    (chunk = lxfi_alloc(CHUNK * sizeof(*chunk))) != NULL) {
		for (size_t i = 0; i < CHUNK; i++)
			blank_put(&chunk[i]);
	}
}

struct lxfi_cap *
lxfi_adopt(struct lxfi_principal *p, uint64_t type, size_t size, bool loan)
{
	struct lxfi_cap *cap;

	lxfi_lock_nested(&blanks_lock);
	if ((cap = blanks) != NULL) {
		blanks = cap->lc_next;
		LXFI_SET(lxfi_blanks, lxfi_blanks - 1);
	}
	lxfi_unlock_nested(&blanks_lock);
	if (cap == NULL)
		return (NULL);
	for (size_t i = 0, width = 1; i < LXFI_WIDTHS; i++, width *= 2)
		cap->lc_starts[i] = size < width ? 0 : size - width + 1;
	cap->lc_open = LXFI_CLOSED;
	cap->lc_type = type;
	cap->lc_loan = loan;
	cap->lc_owner = p;
	cap->lc_module = p->lp_module;
	cap->lc_sibling = p->lp_caps;
	p->lp_caps = cap;
	return (cap);
}

void
lxfi_measure(struct lxfi_principal *p, struct lxfi_usage *usage)
{
	long flags = lxfi_lock(&p->lp_lock);
	const struct lxfi_cap *cap = p->lp_caps;

	/* New records go before the first, and none leaves. */
	lxfi_unlock(&p->lp_lock, flags);
	*usage = (struct lxfi_usage){ { 0 } };
	for (; cap != NULL; cap = cap->lc_sibling) {
		if (LXFI_READ(cap->lc_open) != LXFI_CLOSED)
			usage->lu_count[LXFI_KIND(cap->lc_type)] +=
			    cap->lc_type == LXFI_WRITE ? cap->lc_size : 1;
	}
}

/* Retires p's WRITEs, or all but its parked loans.  False if there was none. */
static bool
sweep(struct lxfi_principal *p, bool all)
{
	long flags = lxfi_lock(&p->lp_lock);
	bool found = false;

	for (struct lxfi_cap *cap = p->lp_caps; cap != NULL;
	    cap = cap->lc_sibling) {
		struct lxfi_bucket *bucket;
		unsigned chain;

		if (cap->lc_spare || cap->lc_loan ||
		    !(all || cap->lc_type == LXFI_WRITE))
			continue;
		found = true;
		bucket = lxfi_bucket(cap->lc_base);
		chain = lxfi_chain(cap->lc_base, cap->lc_size, false);
		lxfi_unlock(&p->lp_lock, flags);
		flags = lxfi_lock(&bucket->lb_lock);
		for (struct lxfi_cap **link = &bucket->lb_chains[chain];
		    *link != NULL;) {
			if ((*link)->lc_owner == p &&
			    (all || (*link)->lc_type == LXFI_WRITE))
				lxfi_retire(link, chain);
			else
				link = &(*link)->lc_next;
		}
		lxfi_unlock(&bucket->lb_lock, flags);
		flags = lxfi_lock(&p->lp_lock);
	}
	lxfi_unlock(&p->lp_lock, flags);
	return (found);
}

void
lxfi_strip(struct lxfi_principal *p)
{
	/*
	 * Another thread's revocation may split a record behind the sweep.
	 * WRITEs go first, or lxfi_writer.c could find one whose CALL has gone.
	 */
	while (sweep(p, false) || sweep(p, true))
		continue;
}

void
lxfi_disown(struct lxfi_principal *p)
{
	struct lxfi_cap *cap;

	while ((cap = p->lp_caps) != NULL) {
		p->lp_caps = cap->lc_sibling;
		blank_put(cap);
	}
}
