/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Grants, revocations and searches.  Each goes through its range a page at a
 * time, under that page's lock.  lxfi_table.h has the layout.
 */

#include "lxfi_table.h"

LXFI_INLINE bool
serves(const struct lxfi_cap *cap, const struct lxfi_principal *p)
{
	const struct lxfi_module *m = p->lp_module;

	return (cap->lc_owner == p || cap->lc_owner == &m->lm_shared ||
	    (p == &m->lm_global && cap->lc_module == m));
}

/*
 * Keeps what lies on either side of a range that is cut from a record.  With no
 * record to spare, that is lost too: a principal never gains by a shortage.
 */
static __attribute__((__noinline__)) void
keep_sides(const struct lxfi_cap *cap, uintptr_t base, size_t size)
{
	uintptr_t last = base + (size - 1);
	uintptr_t cap_last = cap->lc_base + (cap->lc_size - 1);
	const struct {
		uintptr_t base;
		size_t size;
	} sides[] = {
		{ cap->lc_base, cap->lc_base < base ? base - cap->lc_base : 0 },
		{ last + 1, cap_last > last ? cap_last - last : 0 },
	};
	struct lxfi_cap *side;

	for (int i = 0; i < 2; i++) {
		if (sides[i].size != 0 &&
		    (side = lxfi_insert(cap->lc_owner, cap->lc_type,
			 sides[i].base, sides[i].size,
			 cap->lc_loan ? LXFI_LENT : LXFI_OWNED)) != NULL)
			side->lc_whole = cap->lc_whole;
	}
}

/*
 * Revokes within one locked page: from all, or what one module has for good.
 * Only its borrower retires a whole loan, and must know if it was given up.
 */
LXFI_INLINE void
cut(uint64_t type, uintptr_t base, size_t size, bool given_up,
    const struct lxfi_module *only)
{
	for (uint32_t near = lxfi_near(base, size); near != 0;
	    near &= near - 1) {
		unsigned chain = __builtin_ctz(near);
		struct lxfi_cap *cap,
		    **link = &lxfi_bucket(base)->lb_chains[chain];

		while ((cap = *link) != NULL) {
			if ((type != cap->lc_type && type != LXFI_ANY) ||
			    !lxfi_overlaps(cap, base, size) ||
			    (only != NULL &&
				(cap->lc_module != only || cap->lc_loan))) {
				link = &cap->lc_next;
			} else if (chain == LXFI_LOANS &&
			    cap->lc_whole == cap) {
				if (__atomic_exchange_n(&cap->lc_open,
					LXFI_CLOSED,
					__ATOMIC_RELAXED) != LXFI_CLOSED) {
					keep_sides(cap, base, size);
					cap->lc_taken = given_up;
				}
				link = &cap->lc_next;
			} else {
				if (chain == LXFI_LOANS)
					cap->lc_whole->lc_taken |= given_up;
				if (cap->lc_size > size ||
				    cap->lc_base - base > size - cap->lc_size) {
					keep_sides(cap, base, size);
					while (*link != cap)
						link = &(*link)->lc_next;
				}
				lxfi_retire(link, chain);
			}
		}
	}
}

/* In a locked page. */
LXFI_INLINE bool
owns(const struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size)
{
	LXFI_FOREACH (cap, base, 1) {
		if (cap->lc_type == type && cap->lc_owner == p &&
		    !cap->lc_loan && lxfi_gives(cap, base, size))
			return (true);
	}
	return (false);
}

LXFI_INLINE bool
give(struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size,
    bool alone)
{
	bool given = !lxfi_wraps(base, size);

	for (size_t n; given && size != 0; base += n, size -= n) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		long flags;

		n = lxfi_in_page(base, size);
		lxfi_provide();
		flags = lxfi_lock(&bucket->lb_lock);
		if (alone)
			cut(type, base, n, false, NULL);
		given = (!alone && owns(p, type, base, n)) ||
		    lxfi_insert(p, type, base, n, LXFI_OWNED) != NULL;
		lxfi_unlock(&bucket->lb_lock, flags);
	}
	return (given);
}

bool
lxfi_grant(struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size)
{
	return (give(p, type, base, size, false));
}

bool
lxfi_hand(struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size)
{
	return (give(p, type, base, size, true));
}

LXFI_INLINE void
revoke_all(uint64_t type, uintptr_t base, size_t size)
{
	for (size_t n; size != 0; base += n, size -= n) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		long flags;

		n = lxfi_in_page(base, size);

		/* A record that is being split is in some chain throughout. */
		if (lxfi_near(base, n) == 0 || lxfi_halted())
			continue;
		flags = lxfi_lock(&bucket->lb_lock);
		cut(type, base, n, type != LXFI_ANY, NULL);
		lxfi_unlock(&bucket->lb_lock, flags);
	}
}

void
lxfi_revoke(uint64_t type, uintptr_t base, size_t size)
{
	revoke_all(type, base, size);
}

void
lxfi_forget(uintptr_t base, size_t size)
{
	revoke_all(LXFI_ANY, base, size);
}

void
lxfi_reclaim(const struct lxfi_module *m, uintptr_t base, size_t size)
{
	struct lxfi_bucket *bucket = lxfi_bucket(base);
	long flags = lxfi_lock(&bucket->lb_lock);

	cut(LXFI_ANY, base, size, false, m);
	lxfi_unlock(&bucket->lb_lock, flags);
}

/* In a locked page, a record that gives p a byte. */
LXFI_INLINE const struct lxfi_cap *
find(const struct lxfi_principal *p, uint64_t type, uintptr_t address)
{
	LXFI_FOREACH (cap, address, 1) {
		if ((cap->lc_type == type || type == LXFI_ANY) &&
		    lxfi_gives(cap, address, 1) && serves(cap, p))
			return (cap);
	}
	return (NULL);
}

/* The first of the records that together give a range of a locked page. */
LXFI_INLINE const struct lxfi_cap *
cover(const struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	const struct lxfi_cap *cap, *first = NULL;

	for (size_t n; (cap = find(p, type, base)) != NULL;
	    base += n, size -= n) {
		first = first != NULL ? first : cap;
		n = cap->lc_size - (base - cap->lc_base);
		if (n >= size)
			return (first);
	}
	return (NULL);
}

bool
lxfi_take(const struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	bool held = !lxfi_wraps(base, size);

	for (size_t n; held && size != 0; base += n, size -= n) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		long flags;

		n = lxfi_in_page(base, size);
		lxfi_provide();
		flags = lxfi_lock(&bucket->lb_lock);
		if ((held = cover(p, type, base, n) != NULL))
			cut(type, base, n, true, NULL);
		lxfi_unlock(&bucket->lb_lock, flags);
	}
	return (held);
}

LXFI_INLINE void
remember(const struct lxfi_cap **slot, const struct lxfi_cap *cap)
{
	__atomic_store_n(slot, cap, __ATOMIC_RELEASE);
}

LXFI_INLINE bool
search(const struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size, const struct lxfi_cap **slot)
{
	if (lxfi_wraps(base, size))
		return (false);
	for (size_t n; size != 0; base += n, size -= n, slot = NULL) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		long flags = lxfi_lock(&bucket->lb_lock);
		const struct lxfi_cap *cap;

		n = lxfi_in_page(base, size);
		cap = cover(p, type, base, n);
		lxfi_unlock(&bucket->lb_lock, flags);
		if (cap == NULL)
			return (false);
		if (slot != NULL)
			remember(slot, cap);
	}
	return (true);
}

bool
lxfi_holds(const struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	return (search(p, type, base, size, NULL));
}

bool
lxfi_may_use(struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	return (
	    search(p, type, base, size, &p->lp_hints[lxfi_hint(type, base)]));
}

bool
lxfi_may_write(struct lxfi_principal *p, size_t site, uintptr_t base,
    size_t size)
{
	return (search(p, LXFI_WRITE, base, size, &p->lp_sites[site]));
}

bool
lxfi_may_point(const struct lxfi_principal *p, uintptr_t slot,
    uintptr_t function)
{
	struct lxfi_bucket *bucket = lxfi_bucket(slot);
	uint64_t type = LXFI_ANY;
	long flags = lxfi_lock(&bucket->lb_lock);

	LXFI_FOREACH (cap, slot, 1) {
		if (LXFI_READ(cap->lc_open) == slot && slot != LXFI_CLOSED &&
		    cap->lc_size == sizeof(function) &&
		    LXFI_KIND(cap->lc_type) == LXFI_SLOT && serves(cap, p))
			type = LXFI_TYPE(LXFI_CALL, cap->lc_type);
	}
	lxfi_unlock(&bucket->lb_lock, flags);
	return (type != LXFI_ANY &&
	    (function == 0 || lxfi_holds(p, type, function, 1) ||
		lxfi_holds(p, LXFI_TYPE(LXFI_REF, type), function, 1)));
}

void
lxfi_writers(uintptr_t address,
    void (*visit)(const struct lxfi_principal *, void *), void *argument)
{
	struct lxfi_bucket *bucket = lxfi_bucket(address);
	long flags = lxfi_lock(&bucket->lb_lock);

	LXFI_FOREACH (cap, address, 1) {
		if (lxfi_gives(cap, address, 1) &&
		    (cap->lc_type == LXFI_WRITE ||
			LXFI_KIND(cap->lc_type) == LXFI_SLOT))
			visit(cap->lc_owner, argument);
	}
	lxfi_unlock(&bucket->lb_lock, flags);
}

/* In a locked page, what lxfi_guess() tries to find, and next time will. */
LXFI_INLINE struct lxfi_principal *
bearer(struct lxfi_module *m, uint64_t type, uintptr_t address)
{
	size_t hint = lxfi_hint(type, address);

	LXFI_FOREACH (cap, address, 1) {
		struct lxfi_principal *p = cap->lc_owner;

		if ((type == LXFI_NAME ? cap->lc_type == type :
					 !cap->lc_loan && p != &m->lm_shared) &&
		    cap->lc_module == m && lxfi_gives(cap, address, 1) &&
		    lxfi_principal_acquire(p)) {
			remember(&p->lp_hints[hint], cap);
			__atomic_store_n(&m->lm_hints[hint], p,
			    __ATOMIC_RELEASE);
			return (p);
		}
	}
	return (NULL);
}

LXFI_INLINE struct lxfi_principal *
look_for(struct lxfi_module *m, uint64_t type, uintptr_t address)
{
	struct lxfi_bucket *bucket = lxfi_bucket(address);
	long flags = lxfi_lock(&bucket->lb_lock);
	struct lxfi_principal *p = bearer(m, type, address);

	lxfi_unlock(&bucket->lb_lock, flags);
	return (p);
}

struct lxfi_principal *
lxfi_lookup(struct lxfi_module *m, uintptr_t name)
{
	return (look_for(m, LXFI_NAME, name));
}

struct lxfi_principal *
lxfi_holder(struct lxfi_module *m, uintptr_t address)
{
	return (look_for(m, LXFI_ANY, address));
}

struct lxfi_principal *
lxfi_christen(struct lxfi_principal *p, uintptr_t name)
{
	struct lxfi_bucket *bucket = lxfi_bucket(name);
	struct lxfi_principal *named;
	long flags;

	lxfi_provide();
	flags = lxfi_lock(&bucket->lb_lock);
	named = bearer(p->lp_module, LXFI_NAME, name);
	if (named == NULL &&
	    lxfi_insert(p, LXFI_NAME, name, 1, LXFI_OWNED) != NULL) {
		/* One for the name, and one for the caller. */
		__atomic_fetch_add(&p->lp_refs, 2, __ATOMIC_RELAXED);
		named = p;
	}
	lxfi_unlock(&bucket->lb_lock, flags);
	return (named);
}
