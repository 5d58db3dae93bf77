/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The capability table.  One hash table, by page, holds every principal's
 * capabilities and names.  A page's chain is thus its writer set, and to free
 * an object revokes all that concerns it in one walk.
 *
 *	principal.lp_sites[n] ---> record <--- lxfi_table[page]
 *
 * A store reads its site's last record with no lock, and nothing ever clears
 * those pointers.  That is safe because, for as long as a principal lives:
 *
 *  - a record that has been its own stays its own, live or spare;
 *  - the record's size never changes;
 *  - so one word, lc_open, says whether and where the record allows a write.
 */

#include "lxfi_lock.h"
#include "lxfi_cap.h"

/* Blank records: more are allocated, a chunk at a time, below this number. */
#define RESERVE 1024
#define CHUNK	(LXFI_PAGE_SIZE / sizeof(struct lxfi_cap))

/* The type of a record that is in no bucket. */
#define SPARE LXFI_ANY

#define FOREACH_CAP(cap, bucket) \
	for ((cap) = (bucket)->lb_first; (cap) != NULL; (cap) = (cap)->lc_next)

struct lxfi_bucket lxfi_table[LXFI_BUCKETS];
const struct lxfi_cap lxfi_nothing = { .lc_open = LXFI_CLOSED };
uint8_t __lxfi_writable[LXFI_WRITABLE_SIZE];

static struct lxfi_cap *blanks;
static size_t nblanks;
static unsigned blanks_lock;

/* How much of a range lies in its first page. */
static size_t
in_page(uintptr_t base, size_t size)
{
	size_t room = LXFI_PAGE_SIZE - base % LXFI_PAGE_SIZE;

	return (size < room ? size : room);
}

static bool
wraps(uintptr_t base, size_t size)
{
	return (size != 0 && base + (size - 1) < base);
}

static bool
covers(const struct lxfi_cap *cap, uintptr_t base, size_t size)
{
	return (
	    size <= cap->lc_size && base - cap->lc_base <= cap->lc_size - size);
}

static bool
overlaps(const struct lxfi_cap *cap, uintptr_t base, size_t size)
{
	return (
	    cap->lc_base - base < size || base - cap->lc_base < cap->lc_size);
}

static bool
serves(const struct lxfi_cap *cap, const struct lxfi_principal *p)
{
	const struct lxfi_module *m = p->lp_module;

	return (cap->lc_owner == p || cap->lc_owner == &m->lm_shared ||
	    (p == &m->lm_global && cap->lc_owner->lp_module == m));
}

static void
blank_put(struct lxfi_cap *cap)
{
	long flags = lxfi_lock(&blanks_lock);

	cap->lc_next = blanks;
	blanks = cap;
	__atomic_store_n(&nblanks, nblanks + 1, __ATOMIC_RELAXED);
	lxfi_unlock(&blanks_lock, flags);
}

void
lxfi_replenish(void)
{
	struct lxfi_cap *chunk;

	while (__atomic_load_n(&nblanks, __ATOMIC_RELAXED) < RESERVE &&
	    (chunk = lxfi_alloc(CHUNK * sizeof(*chunk))) != NULL) {
		for (size_t i = 0; i < CHUNK; i++)
			blank_put(&chunk[i]);
	}
}

/* Makes a blank record the locked principal's for life. */
static struct lxfi_cap *
adopt(struct lxfi_principal *p, size_t size)
{
	struct lxfi_cap *cap;

	lxfi_lock_nested(&blanks_lock);
	if ((cap = blanks) != NULL) {
		blanks = cap->lc_next;
		__atomic_store_n(&nblanks, nblanks - 1, __ATOMIC_RELAXED);
	}
	lxfi_unlock_nested(&blanks_lock);
	if (cap == NULL)
		return (NULL);
	for (size_t i = 0, width = 1; i < LXFI_WIDTHS; i++, width *= 2)
		cap->lc_starts[i] = size < width ? 0 : size - width + 1;
	cap->lc_open = LXFI_CLOSED;
	cap->lc_owner = p;
	cap->lc_module = p->lp_module;
	cap->lc_sibling = p->lp_caps;
	p->lp_caps = cap;
	return (cap);
}

/* Where the locked principal's spare records of a size are, or would be. */
static struct lxfi_cap **
spares(struct lxfi_principal *p, size_t size)
{
	struct lxfi_cap **link;

	link = &p->lp_spare[(size ^ size >> 4 ^ size >> 8) % LXFI_SPARE_LISTS];
	while (*link != NULL && (*link)->lc_size != size)
		link = &(*link)->lc_next;
	return (link);
}

/* Counts a page's WRITEs, under its bucket's lock.  A full count stays full. */
static void
count_write(uintptr_t base, int change)
{
	uint8_t *count = &__lxfi_writable[(uint32_t)base / LXFI_PAGE_SIZE];

	if (*count != UINT8_MAX)
		__atomic_store_n(count, *count + change, __ATOMIC_RELAXED);
}

/* Adds a record to its bucket, which is locked. */
static bool
insert(struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size,
    bool loan)
{
	struct lxfi_bucket *bucket = lxfi_bucket(base);
	struct lxfi_cap *cap, **link;

	lxfi_lock_nested(&p->lp_lock);
	link = spares(p, size);
	if ((cap = *link) == NULL)
		cap = adopt(p, size);
	else if (cap->lc_alike == NULL)
		*link = cap->lc_next;
	else {
		*link = cap->lc_alike;
		(*link)->lc_next = cap->lc_next;
	}
	if (cap != NULL) {
		cap->lc_base = base;
		cap->lc_type = type;
		cap->lc_loan = loan;
	}
	lxfi_unlock_nested(&p->lp_lock);
	if (cap == NULL)
		return (false);
	cap->lc_next = bucket->lb_first;
	/* Pairs with the acquire in lxfi_writer.c. */
	__atomic_store_n(&bucket->lb_first, cap, __ATOMIC_RELEASE);
	if (type == LXFI_WRITE) {
		count_write(base, 1);
		__atomic_store_n(&cap->lc_open, base, __ATOMIC_RELEASE);
	}
	return (true);
}

/* Takes a record out of its locked bucket, and makes it a spare. */
static void
retire(struct lxfi_cap **from)
{
	struct lxfi_cap *cap = *from, **link;
	struct lxfi_principal *p = cap->lc_owner;
	struct lxfi_bucket *bucket = lxfi_bucket(cap->lc_base);
	bool name = cap->lc_type == LXFI_NAME;

	__atomic_store_n(&cap->lc_open, LXFI_CLOSED, __ATOMIC_RELAXED);
	__atomic_store_n(from, cap->lc_next, __ATOMIC_RELAXED);
	__atomic_store_n(&bucket->lb_retired, bucket->lb_retired + 1,
	    __ATOMIC_RELEASE);
	/* Pairs with the fence in lxfi_writer.c. */
	__atomic_thread_fence(__ATOMIC_RELEASE);
	if (cap->lc_type == LXFI_WRITE)
		count_write(cap->lc_base, -1);
	if (name)
		lxfi_principal_release(p);
	lxfi_lock_nested(&p->lp_lock);
	link = spares(p, cap->lc_size);
	cap->lc_type = SPARE;
	cap->lc_alike = *link;
	cap->lc_next = *link != NULL ? (*link)->lc_next : NULL;
	*link = cap;
	lxfi_unlock_nested(&p->lp_lock);
}

static bool
give(struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size,
    bool loan)
{
	bool given = !wraps(base, size);

	for (size_t n; given && size != 0; base += n, size -= n) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		struct lxfi_cap *cap = NULL;
		long flags;

		n = in_page(base, size);
		lxfi_replenish();
		flags = lxfi_lock(&bucket->lb_lock);
		if (!loan) {
			FOREACH_CAP(cap, bucket)
			{
				if (cap->lc_owner == p && !cap->lc_loan &&
				    cap->lc_type == type &&
				    covers(cap, base, n))
					break;
			}
		}
		given = cap != NULL || insert(p, type, base, n, loan);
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
lxfi_lend(struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size)
{
	return (give(p, type, base, size, true));
}

/*
 * Cuts a range out of the record, and keeps what lies on either side.  With no
 * record to spare, that is lost too: a principal never gains by a shortage.
 */
static void
cut(struct lxfi_cap **link, uintptr_t base, size_t size)
{
	struct lxfi_cap *cap = *link;
	uintptr_t last = base + (size - 1);
	uintptr_t cap_last = cap->lc_base + (cap->lc_size - 1);

	if (cap->lc_base < base)
		insert(cap->lc_owner, cap->lc_type, cap->lc_base,
		    base - cap->lc_base, cap->lc_loan);
	if (cap_last > last)
		insert(cap->lc_owner, cap->lc_type, last + 1, cap_last - last,
		    cap->lc_loan);
	while (*link != cap)
		link = &(*link)->lc_next;
	retire(link);
}

/* Within one locked page.  With a borrower, only its loans are taken. */
static void
take(const struct lxfi_principal *borrower, uint64_t type, uintptr_t base,
    size_t size)
{
	struct lxfi_cap *cap, **link = &lxfi_bucket(base)->lb_first;

	while ((cap = *link) != NULL) {
		if (overlaps(cap, base, size) &&
		    (type == LXFI_ANY || type == cap->lc_type) &&
		    (borrower == NULL ||
			(cap->lc_owner == borrower && cap->lc_loan)))
			cut(link, base, size);
		else
			link = &cap->lc_next;
	}
}

void
lxfi_revoke(uint64_t type, uintptr_t base, size_t size)
{
	for (size_t n; size != 0; base += n, size -= n) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		long flags;

		n = in_page(base, size);
		if (!lxfi_tracked(base))
			continue;
		flags = lxfi_lock(&bucket->lb_lock);
		take(NULL, type, base, n);
		lxfi_unlock(&bucket->lb_lock, flags);
	}
}

void
lxfi_forget(uintptr_t base, size_t size)
{
	lxfi_revoke(LXFI_ANY, base, size);
}

void
lxfi_recall(struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	for (size_t n; size != 0; base += n, size -= n) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		struct lxfi_cap *cap, **link = &bucket->lb_first;
		long flags = lxfi_lock(&bucket->lb_lock);

		n = in_page(base, size);
		while ((cap = *link) != NULL &&
		    !(cap->lc_base == base && cap->lc_size == n &&
			cap->lc_owner == p && cap->lc_type == type &&
			cap->lc_loan))
			link = &cap->lc_next;
		if (cap != NULL)
			retire(link);
		else /* Part of it has been revoked. */
			take(p, type, base, n);
		lxfi_unlock(&bucket->lb_lock, flags);
	}
}

/* With a site, has it remember the first record, if that will outlive p. */
static inline bool
search(const struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size, const struct lxfi_cap **site)
{
	if (wraps(base, size))
		return (false);
	for (size_t n; size != 0; base += n, size -= n, site = NULL) {
		struct lxfi_bucket *bucket = lxfi_bucket(base);
		const struct lxfi_cap *cap;
		long flags = lxfi_lock(&bucket->lb_lock);

		FOREACH_CAP(cap, bucket)
		{
			if (covers(cap, base, 1) &&
			    (cap->lc_type == type || type == LXFI_ANY) &&
			    serves(cap, p))
				break;
		}
		n = cap == NULL ? 0 : cap->lc_size - (base - cap->lc_base);
		if (cap != NULL && site != NULL &&
		    (cap->lc_owner == p ||
			cap->lc_owner == &p->lp_module->lm_shared))
			__atomic_store_n(site, cap, __ATOMIC_RELEASE);
		lxfi_unlock(&bucket->lb_lock, flags);
		if (n == 0 || n >= size)
			return (n != 0);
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
	const struct lxfi_cap *cap;
	uint64_t type = LXFI_ANY;
	long flags = lxfi_lock(&bucket->lb_lock);

	FOREACH_CAP(cap, bucket)
	{
		if (cap->lc_base == slot && cap->lc_size == sizeof(function) &&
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
	const struct lxfi_cap *cap;
	long flags = lxfi_lock(&bucket->lb_lock);

	FOREACH_CAP(cap, bucket)
	{
		if (covers(cap, address, 1) &&
		    (cap->lc_type == LXFI_WRITE ||
			LXFI_KIND(cap->lc_type) == LXFI_SLOT))
			visit(cap->lc_owner, argument);
	}
	lxfi_unlock(&bucket->lb_lock, flags);
}

/* The name's own reference keeps its principal alive under the lock. */
static struct lxfi_principal *
bearer(const struct lxfi_module *m, uintptr_t name)
{
	const struct lxfi_cap *cap;

	FOREACH_CAP(cap, lxfi_bucket(name))
	{
		if (cap->lc_base == name && cap->lc_type == LXFI_NAME &&
		    cap->lc_owner->lp_module == m) {
			__atomic_fetch_add(&cap->lc_owner->lp_refs, 1,
			    __ATOMIC_RELAXED);
			return (cap->lc_owner);
		}
	}
	return (NULL);
}

struct lxfi_principal *
lxfi_lookup(const struct lxfi_module *m, uintptr_t name)
{
	struct lxfi_bucket *bucket = lxfi_bucket(name);
	long flags = lxfi_lock(&bucket->lb_lock);
	struct lxfi_principal *p = bearer(m, name);

	lxfi_unlock(&bucket->lb_lock, flags);
	return (p);
}

/* A dead instance keeps its records until it is reaped, and stays dead. */
static bool
revive(struct lxfi_principal *p)
{
	unsigned refs = __atomic_load_n(&p->lp_refs, __ATOMIC_RELAXED);

	while (refs != 0 &&
	    !__atomic_compare_exchange_n(&p->lp_refs, &refs, refs + 1, true,
		__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
	return (refs != 0);
}

struct lxfi_principal *
lxfi_holder(const struct lxfi_module *m, uintptr_t address)
{
	struct lxfi_bucket *bucket = lxfi_bucket(address);
	struct lxfi_principal *p = NULL;
	const struct lxfi_cap *cap;
	long flags = lxfi_lock(&bucket->lb_lock);

	FOREACH_CAP(cap, bucket)
	{
		if (covers(cap, address, 1) && !cap->lc_loan &&
		    cap->lc_owner->lp_module == m &&
		    cap->lc_owner != &m->lm_shared && revive(cap->lc_owner)) {
			p = cap->lc_owner;
			break;
		}
	}
	lxfi_unlock(&bucket->lb_lock, flags);
	return (p);
}

struct lxfi_principal *
lxfi_christen(struct lxfi_principal *p, uintptr_t name)
{
	struct lxfi_bucket *bucket = lxfi_bucket(name);
	struct lxfi_principal *named;
	uintptr_t none = 0;
	long flags;

	lxfi_replenish();
	flags = lxfi_lock(&bucket->lb_lock);
	named = bearer(p->lp_module, name);
	if (named == NULL && insert(p, LXFI_NAME, name, 1, false)) {
		/* One for the name, and one for the caller. */
		__atomic_fetch_add(&p->lp_refs, 2, __ATOMIC_RELAXED);
		__atomic_compare_exchange_n(&p->lp_name, &none, name, false,
		    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
		named = p;
	}
	lxfi_unlock(&bucket->lb_lock, flags);
	return (named);
}

void
lxfi_measure(struct lxfi_principal *p, struct lxfi_usage *usage)
{
	long flags = lxfi_lock(&p->lp_lock);

	*usage = (struct lxfi_usage){ { 0 } };
	for (struct lxfi_cap *cap = p->lp_caps; cap != NULL;
	    cap = cap->lc_sibling) {
		if (cap->lc_type != SPARE)
			usage->lu_count[LXFI_KIND(cap->lc_type)] +=
			    cap->lc_type == LXFI_WRITE ? cap->lc_size : 1;
	}
	lxfi_unlock(&p->lp_lock, flags);
}

/* Empties each page that p has a record in.  False if there was none. */
static bool
sweep(struct lxfi_principal *p)
{
	long flags = lxfi_lock(&p->lp_lock);
	bool found = false;

	for (struct lxfi_cap *cap = p->lp_caps; cap != NULL;
	    cap = cap->lc_sibling) {
		struct lxfi_bucket *bucket;

		if (cap->lc_type == SPARE)
			continue;
		found = true;
		bucket = lxfi_bucket(cap->lc_base);
		lxfi_unlock(&p->lp_lock, flags);
		flags = lxfi_lock(&bucket->lb_lock);
		for (struct lxfi_cap **link = &bucket->lb_first;
		    *link != NULL;) {
			if ((*link)->lc_owner == p)
				retire(link);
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
	struct lxfi_cap *cap;

	/* Another thread's revocation may split a record behind the sweep. */
	while (sweep(p))
		continue;
	while ((cap = p->lp_caps) != NULL) {
		p->lp_caps = cap->lc_sibling;
		blank_put(cap);
	}
}
