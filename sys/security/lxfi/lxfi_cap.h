/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Principals and their capabilities.  This is plain C, which also runs on the
 * host.  Unless it says otherwise, a function works in any context but an NMI.
 *
 * A principal remembers records, and reads them with no lock.  Nothing clears
 * those pointers.  That is safe because, for as long as the module is loaded:
 *
 *  - a record that has been a principal's stays its own, live or spare;
 *  - the record's type and size never change;
 *  - so one word, lc_open, says whether and where the record gives a right.
 */

#ifndef _SECURITY_LXFI_LXFI_CAP_H_
#define _SECURITY_LXFI_LXFI_CAP_H_

#include "lxfi_format.h"

#ifdef _KERNEL
#include <sys/param.h>
#else
#include <stdbool.h>
#include <stddef.h>
#endif

#define LXFI_PAGE_SIZE	 (1 << LXFI_PAGE_SHIFT)
#define LXFI_BUCKETS	 8192
#define LXFI_HINT_BITS	 7
#define LXFI_HINTS	 (1 << LXFI_HINT_BITS)
#define LXFI_PARKED	 (2 * LXFI_HINTS)
#define LXFI_SPARE_LISTS 32
#define LXFI_WIDTHS	 4 /* stores of 1, 2, 4 and 8 bytes */

/* No address near this one is canonical. */
#define LXFI_CLOSED ((uintptr_t)1 << 63)

#define LXFI_INLINE	      static inline __attribute__((__always_inline__))
#define LXFI_LIKELY(test)     __builtin_expect(test, 1)
#define LXFI_READ(word)	      __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define LXFI_SET(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)

/* A slow path that keeps the registers, so that the fast one saves none. */
#define LXFI_RARE __attribute__((__preserve_most__))

/* The part of a capability that lies in one page. */
struct lxfi_cap {
	uintptr_t lc_open; /* lc_base while it is live, or LXFI_CLOSED */

	/* These never change. */
	size_t lc_starts[LXFI_WIDTHS]; /* where a store of each width fits */
#define lc_size lc_starts[0]
	uint64_t lc_type;
	struct lxfi_principal *lc_owner;
	const struct lxfi_module *lc_module;
	struct lxfi_cap *lc_sibling; /* all of the owner's */
	bool lc_loan;

	bool lc_spare; /* in no bucket */
	uintptr_t lc_base;
	struct lxfi_cap *lc_next;  /* in its chain, or another sort of spare */
	struct lxfi_cap *lc_alike; /* a spare of its sort, or a call's loan */

	/* See lxfi_loan.h. */
	struct lxfi_cap *lc_whole; /* the loan that it is left from */
	bool lc_taken;		   /* some of it has been given up */
	bool lc_parks;		   /* it is in lm_parked */
	bool lc_idle;		   /* and nobody has claimed it */
};

struct lxfi_principal {
	const struct lxfi_cap *lp_sites[LXFI_SITES]; /* WRITEs, by store */
	const struct lxfi_cap *lp_hints[LXFI_HINTS]; /* any, by lxfi_hint() */
	struct lxfi_module *lp_module;
	struct lxfi_principal *lp_next;
	unsigned lp_number;
	unsigned lp_refs; /* an instance's names, and calls under way */
	unsigned lp_lock; /* for the two below, and lc_spare */
	struct lxfi_cap *lp_caps;
	struct lxfi_cap *lp_spare[LXFI_SPARE_LISTS];
};

struct lxfi_module {
	struct lxfi_principal lm_shared; /* every principal has its rights */
	struct lxfi_principal lm_global; /* has every principal's rights */
	struct lxfi_principal *lm_hints[LXFI_HINTS]; /* by lxfi_hint() */
	struct lxfi_cap *lm_parked[LXFI_PARKED];
	unsigned lm_turn; /* which of two parked loans goes next */
	struct lxfi_principal *lm_instances;
	struct lxfi_principal *lm_reaped;  /* for new instances */
	struct lxfi_principal *lm_reserve; /* for when there is no memory */
	unsigned lm_reserved;
	unsigned lm_made;
	unsigned lm_lock;   /* from lm_instances to here */
	uintptr_t lm_image; /* where its variables are */
	size_t lm_image_size;
	const char *lm_name;
};

struct lxfi_usage {
	size_t lu_count[LXFI_NAME + 1]; /* bytes of WRITE; others by number */
};

/* For each bucket, a bit for each of its chains that has a record. */
extern uint32_t lxfi_chains[LXFI_BUCKETS];
extern uint64_t __lxfi_writable[LXFI_WRITABLE_SIZE / LXFI_PAGE_PARTS];

LXFI_INLINE size_t
lxfi_page(uintptr_t address)
{
	return (address / LXFI_PAGE_SIZE % LXFI_BUCKETS);
}

/* False if no principal holds anything in that page.  Takes no lock. */
LXFI_INLINE bool
lxfi_tracked(uintptr_t address)
{
	return (LXFI_READ(lxfi_chains[lxfi_page(address)]) != 0);
}

/* Fibonacci hashing. */
LXFI_INLINE size_t
lxfi_hint(uint64_t type, uintptr_t address)
{
	return (
	    (uint32_t)(type + address) * 0x9e3779b1 >> (32 - LXFI_HINT_BITS));
}

/* Pairs with the release in remember(). */
#define LXFI_RECORD(slot) __atomic_load_n(&(slot), __ATOMIC_ACQUIRE)

/* The fast path of a store of 1 << width bytes.  False only means "search". */
LXFI_INLINE bool
lxfi_remembered(const struct lxfi_principal *p, size_t site, uintptr_t address,
    size_t width)
{
	const struct lxfi_cap *cap = LXFI_RECORD(p->lp_sites[site]);

	return (address - LXFI_READ(cap->lc_open) < cap->lc_starts[width]);
}

/* A REF can be to any number, so one near LXFI_CLOSED has to be refused. */
LXFI_INLINE bool
lxfi_gives(const struct lxfi_cap *cap, uintptr_t base, size_t size)
{
	uintptr_t open = LXFI_READ(cap->lc_open);

	/* A device's register has the width of a store. */
	if (__builtin_constant_p(size) && size <= sizeof(uint64_t) &&
	    __builtin_popcountl(size) == 1)
		return (base - open < cap->lc_starts[__builtin_ctzl(size)] &&
		    open != LXFI_CLOSED);
	return (base - open < cap->lc_size &&
	    size <= cap->lc_size - (base - open) && open != LXFI_CLOSED);
}

/* The fast path of lxfi_holds().  False only means "search". */
LXFI_INLINE bool
lxfi_hinted(const struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	const struct lxfi_cap *cap;

	cap = LXFI_RECORD(p->lp_hints[lxfi_hint(type, base)]);
	return (lxfi_gives(cap, base, size) &&
	    (cap->lc_type == type || type == LXFI_ANY));
}

/* Takes a reference, unless the instance has none, and so is dead. */
LXFI_INLINE bool
lxfi_principal_acquire(struct lxfi_principal *p)
{
	unsigned refs = LXFI_READ(p->lp_refs);

	/* Pairs with the release in lxfi_principal_new(). */
	while (LXFI_LIKELY(refs != 0)) {
		if (LXFI_LIKELY(__atomic_compare_exchange_n(&p->lp_refs, &refs,
			refs + 1, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
			return (true);
	}
	return (false);
}

/* A dead instance keeps its records until lxfi_module_reap(). */
LXFI_INLINE void
lxfi_principal_release(struct lxfi_principal *p)
{
	/* Pairs with the acquire in lxfi_module_reap(). */
	__atomic_fetch_sub(&p->lp_refs, 1, __ATOMIC_RELEASE);
}

/*
 * The fast path of lxfi_lookup(), for LXFI_NAME, or of lxfi_holder(), for
 * LXFI_ANY.  NULL only means "search".  The reference comes first: without it,
 * the principal could become another instance.
 */
LXFI_INLINE struct lxfi_principal *
lxfi_guess(const struct lxfi_module *m, uint64_t type, uintptr_t address)
{
	size_t hint = lxfi_hint(type, address);
	struct lxfi_principal *p = LXFI_RECORD(m->lm_hints[hint]);
	const struct lxfi_cap *cap;

	if (!lxfi_principal_acquire(p))
		return (NULL);
	cap = LXFI_RECORD(p->lp_hints[hint]);
	if (LXFI_LIKELY(cap->lc_owner == p &&
		(type == LXFI_NAME ? cap->lc_type == type &&
			    LXFI_READ(cap->lc_open) == address :
				     !cap->lc_loan && p != &m->lm_shared &&
			    lxfi_gives(cap, address, 1))))
		return (p);
	lxfi_principal_release(p);
	return (NULL);
}

/* lxfi_cap.c.  Those that give return false if memory has run out. */
bool lxfi_grant(struct lxfi_principal *, uint64_t type, uintptr_t, size_t);
bool lxfi_holds(const struct lxfi_principal *, uint64_t type, uintptr_t,
    size_t);
/* The same, and the principal's fast path then knows. */
bool lxfi_may_use(struct lxfi_principal *, uint64_t type, uintptr_t, size_t);
bool lxfi_may_write(struct lxfi_principal *, size_t site, uintptr_t, size_t);
bool lxfi_may_point(const struct lxfi_principal *, uintptr_t slot,
    uintptr_t function);

/*
 * The two directions of a transfer, each one step for each page.  lxfi_hand()
 * revokes and grants.  lxfi_take() revokes what the principal holds, and is
 * false if it does not, so only one of two threads can hand over a byte.
 */
bool lxfi_hand(struct lxfi_principal *, uint64_t type, uintptr_t, size_t);
bool lxfi_take(const struct lxfi_principal *, uint64_t type, uintptr_t, size_t);

/* From every principal: one type, or all that concerns memory that is freed. */
void lxfi_revoke(uint64_t type, uintptr_t, size_t);
void lxfi_forget(uintptr_t, size_t);

/* Within a page, all that a module has but its loans. */
void lxfi_reclaim(const struct lxfi_module *, uintptr_t, size_t);

/* Calls visit, under a lock, for each capability to write that byte. */
void lxfi_writers(uintptr_t,
    void (*visit)(const struct lxfi_principal *, void *), void *);

/* The principal of that name, with a reference; or NULL. */
struct lxfi_principal *lxfi_lookup(struct lxfi_module *, uintptr_t);
/* An instance that has been given that byte, with a reference; or NULL. */
struct lxfi_principal *lxfi_holder(struct lxfi_module *, uintptr_t);
/* Gives a name, and returns who then has it, with a reference; or NULL. */
struct lxfi_principal *lxfi_christen(struct lxfi_principal *, uintptr_t);

/* lxfi_record.c */
void lxfi_measure(struct lxfi_principal *, struct lxfi_usage *);
/* Takes every right from a principal that no thread can be using. */
void lxfi_strip(struct lxfi_principal *);
/* Gives up the records of one that is stripped, as its module goes. */
void lxfi_disown(struct lxfi_principal *);
/* Tops up the records that are kept for contexts that cannot allocate. */
void lxfi_replenish(void);

/* lxfi_principal.c */
void lxfi_module_init(struct lxfi_module *, const char *name);
/* Adds zeroed memory to lm_reserve. */
void lxfi_module_stock(struct lxfi_module *, struct lxfi_principal *);
struct lxfi_principal *lxfi_principal_new(struct lxfi_module *);
struct lxfi_principal *lxfi_principal_named(struct lxfi_module *, uintptr_t);

/* Only one of these may run on a module at a time.  The second frees memory. */
void lxfi_module_reap(struct lxfi_module *);
void lxfi_module_fini(struct lxfi_module *);

/* Supplied by the kernel, or a test.  Zeroed memory, or NULL; never sleeps. */
void *lxfi_alloc(size_t);
void lxfi_free(void *);

#endif /* !_SECURITY_LXFI_LXFI_CAP_H_ */
