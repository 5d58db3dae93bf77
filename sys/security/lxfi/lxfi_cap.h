/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Principals and their capabilities.  This is plain C, which also runs on the
 * host.  Unless it says otherwise, a function works in any context but an NMI.
 */

#ifndef _SECURITY_LXFI_LXFI_CAP_H_
#define _SECURITY_LXFI_LXFI_CAP_H_

#include "lxfi_format.h"

#ifndef _KERNEL
#include <stdbool.h>
#include <stddef.h>
#endif

#define LXFI_PAGE_SIZE	 (1 << LXFI_PAGE_SHIFT)
#define LXFI_BUCKETS	 16384
#define LXFI_SPARE_LISTS 16
#define LXFI_WIDTHS	 4 /* stores of 1, 2, 4 and 8 bytes */

/* No address near this one is canonical. */
#define LXFI_CLOSED ((uintptr_t)1 << 63)

/* The part of a capability that lies in one page. */
struct lxfi_cap {
	uintptr_t lc_open; /* lc_base while this is a WRITE, or LXFI_CLOSED */
	size_t lc_starts[LXFI_WIDTHS]; /* where a store of each width fits */
#define lc_size lc_starts[0]
	uintptr_t lc_base;
	uint64_t lc_type;
	struct lxfi_principal *lc_owner;
	const struct lxfi_module
	    *lc_module;		     /* the owner's, for lxfi_writer.c */
	struct lxfi_cap *lc_next;    /* in its bucket, or of another size */
	struct lxfi_cap *lc_alike;   /* a spare one of the same size */
	struct lxfi_cap *lc_sibling; /* all of the owner's, live or spare */
	bool lc_loan;
};

struct lxfi_principal {
	const struct lxfi_cap *lp_sites[LXFI_SITES];
	struct lxfi_module *lp_module;
	struct lxfi_principal *lp_next;
	uintptr_t lp_name; /* its first, for reports */
	unsigned lp_number;
	unsigned lp_refs; /* an instance's names, and calls under way */
	unsigned lp_lock; /* for the two below */
	struct lxfi_cap *lp_caps;
	struct lxfi_cap *lp_spare[LXFI_SPARE_LISTS];
};

struct lxfi_module {
	struct lxfi_principal lm_shared; /* every principal has its rights */
	struct lxfi_principal lm_global; /* has every principal's rights */
	struct lxfi_principal *lm_instances;
	unsigned lm_made;
	unsigned lm_lock; /* for the two above */
	const char *lm_name;
};

struct lxfi_bucket {
	struct lxfi_cap *lb_first;
	unsigned lb_lock;
	unsigned lb_retired; /* counts the records that have left */
};

struct lxfi_usage {
	size_t lu_count[LXFI_NAME + 1]; /* bytes of WRITE; others by number */
};

extern struct lxfi_bucket lxfi_table[LXFI_BUCKETS];
extern const struct lxfi_cap lxfi_nothing;
extern uint8_t __lxfi_writable[LXFI_WRITABLE_SIZE];

static inline struct lxfi_bucket *
lxfi_bucket(uintptr_t address)
{
	return (&lxfi_table[address / LXFI_PAGE_SIZE % LXFI_BUCKETS]);
}

/* False if no principal holds anything in that page.  Takes no lock. */
static inline bool
lxfi_tracked(uintptr_t address)
{
	return (__atomic_load_n(&lxfi_bucket(address)->lb_first,
		    __ATOMIC_RELAXED) != NULL);
}

/* The fast path of a store of 1 << width bytes.  False only means "search". */
static inline __attribute__((__always_inline__)) bool
lxfi_remembered(const struct lxfi_principal *p, size_t site, uintptr_t address,
    size_t width)
{
	const struct lxfi_cap *cap;

	/* Pairs with the release in lxfi_may_write(). */
	cap = __atomic_load_n(&p->lp_sites[site], __ATOMIC_ACQUIRE);
	return (address - __atomic_load_n(&cap->lc_open, __ATOMIC_RELAXED) <
	    cap->lc_starts[width]);
}

/* lxfi_cap.c.  Those that give return false if memory has run out. */
bool lxfi_grant(struct lxfi_principal *, uint64_t type, uintptr_t, size_t);
bool lxfi_holds(const struct lxfi_principal *, uint64_t type, uintptr_t,
    size_t);
bool lxfi_may_write(struct lxfi_principal *, size_t site, uintptr_t, size_t);
bool lxfi_may_point(const struct lxfi_principal *, uintptr_t slot,
    uintptr_t function);

/* A capability that ends with its own lxfi_recall(), whatever else is held. */
bool lxfi_lend(struct lxfi_principal *, uint64_t type, uintptr_t, size_t);
void lxfi_recall(struct lxfi_principal *, uint64_t type, uintptr_t, size_t);

/* From every principal: one type, or all that concerns memory that is freed. */
void lxfi_revoke(uint64_t type, uintptr_t, size_t);
void lxfi_forget(uintptr_t, size_t);

/* Calls visit, under a lock, for each capability to write that byte. */
void lxfi_writers(uintptr_t,
    void (*visit)(const struct lxfi_principal *, void *), void *);

/* The principal of that name, with a reference; or NULL. */
struct lxfi_principal *lxfi_lookup(const struct lxfi_module *, uintptr_t);
/* An instance that has been given something there, with a reference; or NULL.
 */
struct lxfi_principal *lxfi_holder(const struct lxfi_module *, uintptr_t);
/* Gives a name, and returns who then has it, with a reference; or NULL. */
struct lxfi_principal *lxfi_christen(struct lxfi_principal *, uintptr_t);

void lxfi_measure(struct lxfi_principal *, struct lxfi_usage *);
/* Takes everything from a principal that no thread can be using. */
void lxfi_strip(struct lxfi_principal *);
/* Tops up the records that are kept for contexts that cannot allocate. */
void lxfi_replenish(void);

/* lxfi_principal.c */
void lxfi_module_init(struct lxfi_module *, const char *name);
struct lxfi_principal *lxfi_principal_new(struct lxfi_module *);
struct lxfi_principal *lxfi_principal_named(struct lxfi_module *, uintptr_t);

/* These two free memory, and only one may run on a module at a time. */
void lxfi_module_reap(struct lxfi_module *);
void lxfi_module_fini(struct lxfi_module *);

/* An instance without references is dead, and waits for lxfi_module_reap(). */
static inline void
lxfi_principal_release(struct lxfi_principal *p)
{
	/* Pairs with the acquire in lxfi_module_reap(). */
	__atomic_fetch_sub(&p->lp_refs, 1, __ATOMIC_RELEASE);
}

/* Supplied by the kernel, or a test.  Zeroed memory, or NULL; never sleeps. */
void *lxfi_alloc(size_t);
void lxfi_free(void *);

#endif /* !_SECURITY_LXFI_LXFI_CAP_H_ */
