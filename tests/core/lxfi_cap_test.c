/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The capability table must agree with a map of bytes, whatever was granted and
 * revoked, and a site's memory of a record must never allow more than the
 * table.
 */

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <security/lxfi/lxfi_lock.h>

/* Lets another thread in between two locked steps, even on one CPU. */
static _Thread_local bool jostled;
#define lxfi_unlock(lock, flags) \
	(lxfi_unlock(lock, flags), (void)(jostled && sched_yield()))

#include <security/lxfi/lxfi_cap.c>
#include <security/lxfi/lxfi_loan.c>
#include <security/lxfi/lxfi_principal.c>
#include <security/lxfi/lxfi_record.c>
#include <security/lxfi/lxfi_quick.h>

#define BASE	((uintptr_t)0xfffff80000010000)
#define SPAN	(3 * LXFI_PAGE_SIZE)
#define PORT	LXFI_TYPE(LXFI_REF, 0x100)
#define DEVICE	LXFI_TYPE(LXFI_REF, 0x200)
#define THREADS 4

#define REQUIRE(condition) \
	((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static struct lxfi_module *one, *other;
static atomic_bool starved;

void *
lxfi_alloc(size_t size)
{
	return (starved ? NULL : calloc(1, size));
}

void
lxfi_free(void *memory)
{
	free(memory);
}

static struct lxfi_module *
load(void)
{
	struct lxfi_module *m = lxfi_alloc(sizeof(*m));

	lxfi_module_init(m, "test");
	return (m);
}

static void
unload(struct lxfi_module *m)
{
	lxfi_module_fini(m);
	free(m);
}

/* As a store does it. */
static bool
store(struct lxfi_principal *p, size_t site, uintptr_t address, size_t width)
{
	return (lxfi_remembered(p, site, address, width) ||
	    lxfi_may_write(p, site, address, (size_t)1 << width));
}

/* As a contract's check does it. */
static bool
check(struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size)
{
	return (lxfi_hinted(p, type, base, size) ||
	    lxfi_may_use(p, type, base, size));
}

/* As the kernel asks before it calls a pointer. */
static bool
suspect(uintptr_t slot)
{
	uint32_t scaled = slot * LXFI_PAGE_PARTS;

	return (((uint8_t *)__lxfi_writable)[scaled >> LXFI_PAGE_SHIFT] != 0);
}

static bool
give_as(bool alone, struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	return (lxfi_quick_give(p, type, base, size) ||
	    (alone ? lxfi_hand : lxfi_grant)(p, type, base, size));
}

static bool
take(struct lxfi_principal *p, uint64_t type, uintptr_t base, size_t size)
{
	return (lxfi_quick_take(p, type, base, size) ||
	    lxfi_take(p, type, base, size));
}

static void
repay(struct lxfi_cap **loans)
{
	while (*loans != NULL)
		lxfi_recall(loans);
}

static void
together(void *(*work)(void *))
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		REQUIRE(
		    pthread_create(&threads[i], NULL, work, (void *)i) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void
agrees_with_a_map(void)
{
	enum {
		SHARED,
		FIRST,
		SECOND,
		STRANGER,
		GLOBAL,
		ALL
	};
	static const int uses[ALL] = { 1, 3, 5, 8, 7 };
	struct lxfi_principal *who[ALL] = { &one->lm_shared,
		lxfi_principal_new(one), lxfi_principal_new(one),
		&other->lm_shared, &one->lm_global };
	static unsigned char map[SPAN + 8], lent[SPAN + 8];
	struct lxfi_cap *loans = NULL;
	unsigned allowed = 0, refused = 0, seed = 1;

	for (int round = 0; round < 4000; round++) {
		size_t at = rand_r(&seed) % SPAN;
		size_t size = rand_r(&seed) % (round % 16 == 0 ? SPAN : 200);
		int owner = rand_r(&seed) % (GLOBAL + 3);

		int way = rand_r(&seed) % 3;
		unsigned char *bits = way == 0 ? lent : map;
		bool clears = owner >= GLOBAL || way == 1;

		/* Few places, so that parked loans are opened again. */
		if (way == 0 && round % 2 == 0) {
			at = at % 5 * 2040;
			size = 24;
		}
		size = size > SPAN - at ? SPAN - at : size;
		if (round % 13 == 0) {
			repay(&loans);
			memset(lent, 0, sizeof(lent));
		}
		if (owner >= GLOBAL)
			lxfi_forget(BASE + at, size);
		else if (way == 0)
			REQUIRE(lxfi_lend(who[owner], &loans, LXFI_WRITE,
			    BASE + at, size));
		else
			REQUIRE(give_as(way == 1, who[owner], LXFI_WRITE,
			    BASE + at, size));
		for (size_t i = at; i < at + size; i++) {
			if (clears)
				map[i] = lent[i] = 0;
			if (owner < GLOBAL)
				bits[i] |= 1 << owner;
		}

		/* Mistakes are at the edges. */
		for (int probe = 0; probe < 40; probe++) {
			size_t width = rand_r(&seed) % LXFI_WIDTHS;
			size_t near = (probe % 2 ? at : at + size) + SPAN - 8;
			size_t byte = (near + rand_r(&seed) % 16) % SPAN;
			int p = rand_r(&seed) % ALL;
			bool expected = true;

			for (size_t i = 0; i < (size_t)1 << width; i++)
				expected &= ((map[byte + i] | lent[byte + i]) &
						uses[p]) != 0;
			REQUIRE(store(who[p], probe % 2, BASE + byte, width) ==
			    expected);
			REQUIRE(check(who[p], LXFI_WRITE, BASE + byte,
				    (size_t)1 << width) == expected);
			REQUIRE(!expected || suspect(BASE + byte));
			++*(expected ? &allowed : &refused);
		}
	}
	repay(&loans);
	REQUIRE(allowed > 10000 && refused > 10000);
}

/* Few objects, which often overlap, so that the quick paths are tempted. */
static void
transfers_agree_with_a_map(void)
{
	static const struct {
		size_t at, size;
	} objects[] = { { 0, 8 }, { 4, 8 }, { 0, 256 }, { 256, 8 }, { 248, 16 },
		{ 0, 2048 }, { 2048, 2048 } };
	struct lxfi_principal *who[] = { lxfi_principal_new(one),
		lxfi_principal_new(one) };
	static unsigned char map[LXFI_PAGE_SIZE];
	unsigned quick = 0, seed = 2;
	struct lxfi_cap *loans = NULL;

	for (int round = 0; round < 6000; round++) {
		int n = rand_r(&seed) % 7, p = rand_r(&seed) % 2,
		    way = rand_r(&seed) % 8;
		size_t at = objects[n].at, size = objects[n].size;
		bool held = true, took = false;

		if (round % 8 == 0) {
			lxfi_forget(BASE, sizeof(map));
			memset(map, 0, sizeof(map));
		}
		for (size_t i = at; i < at + size; i++)
			held &= map[i] >> p & 1;
		if (way < 2)
			REQUIRE(
			    give_as(way == 1, who[p], PORT, BASE + at, size));
		else if (way == 2 && round > 5000)
			REQUIRE(
			    lxfi_lend(who[p], &loans, PORT, BASE + at, size));
		else {
			way = 3;
			quick += took = lxfi_quick_take(who[p], PORT, BASE + at,
			    size);
			took = took || lxfi_take(who[p], PORT, BASE + at, size);
			REQUIRE(took == held);
		}
		for (size_t i = at; i < at + size; i++)
			map[i] = (took || way == 1 ? 0 : map[i]) |
			    (way < 3) << p;
		for (size_t i = 0; i < 300; i += 4)
			REQUIRE(lxfi_holds(who[!p], PORT, BASE + i, 1) ==
			    (map[i] >> !p & 1));
	}
	repay(&loans);
	REQUIRE(quick > 50);
}

static void
count_writer(const struct lxfi_principal *p, void *sum)
{
	*(unsigned *)sum += p->lp_number;
}

static void
kinds_are_apart(void)
{
	struct lxfi_principal *a = lxfi_principal_new(one);
	struct lxfi_principal *b = lxfi_principal_new(one);
	struct lxfi_usage usage;
	unsigned sum = 0;

	REQUIRE(lxfi_grant(a, PORT, 0x3f8, 8));
	REQUIRE(
	    lxfi_holds(a, PORT, 0x3ff, 1) && !lxfi_holds(a, PORT, 0x3ff, 2));
	REQUIRE(!lxfi_holds(a, DEVICE, 0x3f8, 1) && !store(a, 0, 0x3f8, 0));

	REQUIRE(check(a, PORT, 0x3fc, 4) && lxfi_hinted(a, PORT, 0x3fc, 4));
	REQUIRE(!lxfi_gives(a->lp_hints[lxfi_hint(PORT, 0x3fc)], 0x3fd, 4));

	/* A revoked REF is not one to the number that closes its record. */
	REQUIRE(check(a, PORT, 0x3f8, 1) && lxfi_hinted(a, PORT, 0x3f8, 1));
	for (size_t i = 0; i < LXFI_HINTS; i++)
		a->lp_hints[i] = a->lp_hints[lxfi_hint(PORT, 0x3f8)];
	REQUIRE(!check(a, DEVICE, 0x3f8, 1) && !check(a, PORT, 0x3f9, 8));
	lxfi_revoke(PORT, 0x3f8, 8);
	REQUIRE(!check(a, PORT, 0x3f8, 1) && !check(a, PORT, LXFI_CLOSED, 1));

	/* A REF in the place of a WRITE allows no store. */
	REQUIRE(lxfi_grant(a, LXFI_WRITE, BASE, 1) && store(a, 0, BASE, 0));
	REQUIRE(lxfi_remembered(a, 0, BASE, 0));
	lxfi_forget(BASE, 1);
	REQUIRE(lxfi_grant(a, DEVICE, BASE, 1) && !store(a, 0, BASE, 0));

	REQUIRE(lxfi_grant(a, LXFI_TYPE(LXFI_SLOT, 0x100), BASE + 8, 8));
	REQUIRE(lxfi_grant(a, LXFI_TYPE(LXFI_CALL, 0x100), 0x5000, 1));
	REQUIRE(lxfi_grant(a, LXFI_TYPE(LXFI_CALL, 0x200), 0x6000, 1));
	REQUIRE(lxfi_may_point(a, BASE + 8, 0x5000));
	REQUIRE(lxfi_may_point(a, BASE + 8, 0) && !store(a, 0, BASE + 8, 3));
	REQUIRE(!lxfi_may_point(a, BASE + 8, 0x6000));
	REQUIRE(!lxfi_may_point(a, BASE + 9, 0));
	REQUIRE(!lxfi_may_point(b, BASE + 8, 0));

	REQUIRE(lxfi_grant(b, LXFI_WRITE, BASE + 8, 100));
	lxfi_writers(BASE + 8, count_writer, &sum);
	REQUIRE(sum == a->lp_number + b->lp_number);
	lxfi_measure(b, &usage);
	REQUIRE(usage.lu_count[LXFI_WRITE] == 100);
	lxfi_forget(BASE, 200);
	REQUIRE(!lxfi_tracked(BASE) && !lxfi_holds(a, DEVICE, BASE, 1));

	REQUIRE(!lxfi_grant(a, LXFI_WRITE, UINTPTR_MAX, 2));
	REQUIRE(lxfi_grant(a, LXFI_WRITE, UINTPTR_MAX - 7, 8));
	REQUIRE(store(a, 0, UINTPTR_MAX - 7, 3));
	REQUIRE(!store(a, 0, UINTPTR_MAX - 6, 3));
	REQUIRE(!lxfi_holds(a, LXFI_WRITE, UINTPTR_MAX - 7, SIZE_MAX));
}

static void
writers_are_counted_by_part(void)
{
	enum {
		PART = LXFI_PAGE_SIZE / LXFI_PAGE_PARTS
	};
	const uintptr_t page = BASE + 0x10000000;
	struct lxfi_principal *p = lxfi_principal_new(one);
	unsigned seed = 3;

	for (int round = 0; round < 2000; round++) {
		size_t at = (rand_r(&seed) % 8 * PART + rand_r(&seed) % 24 -
				12) %
		    (size_t)LXFI_PAGE_SIZE;
		size_t size = lxfi_in_page(at,
		    1 + rand_r(&seed) % (round % 2 ? 16 : LXFI_PAGE_SIZE));

		REQUIRE(lxfi_grant(p, LXFI_WRITE, page + at, size));
		for (size_t i = 0; i < LXFI_PAGE_SIZE; i += PART)
			REQUIRE(suspect(page + i) ==
			    (i < at + size &&
				at < i + PART - 1 + sizeof(void *)));
		lxfi_forget(page, LXFI_PAGE_SIZE);
	}

	/* A count neither wraps nor spills into its neighbour's. */
	for (int i = 0; i < 256; i++)
		REQUIRE(lxfi_grant(p, LXFI_WRITE, page + 8 + i, 1));
	REQUIRE(suspect(page) && !suspect(page + PART));
	for (int i = 0; i < 256; i++) {
		REQUIRE(suspect(page) && !suspect(page + PART));
		lxfi_forget(page + 8 + i, 1);
	}
}

static void
loans_nest(void)
{
	struct lxfi_principal *p = lxfi_principal_new(one);

	struct lxfi_cap *outer = NULL, *inner = NULL;
	struct lxfi_usage usage;
	unsigned sum = 0;

	REQUIRE(lxfi_lend(p, &outer, LXFI_WRITE, BASE, 64) &&
	    lxfi_lend(p, &inner, LXFI_WRITE, BASE, 64));
	REQUIRE(lxfi_grant(p, LXFI_WRITE, BASE, 8));
	repay(&inner);
	REQUIRE(store(p, 0, BASE + 56, 3));
	lxfi_forget(BASE + 16, 8);
	REQUIRE(store(p, 0, BASE + 56, 3) && !store(p, 0, BASE + 16, 0));
	repay(&outer);
	REQUIRE(!store(p, 0, BASE + 56, 3) && !store(p, 0, BASE + 8, 0));
	REQUIRE(store(p, 0, BASE, 3));

	/* A parked loan is nobody's right, until it is opened again. */
	lxfi_writers(BASE + 56, count_writer, &sum);
	lxfi_measure(p, &usage);
	REQUIRE(sum == 0 && usage.lu_count[LXFI_WRITE] == 8);
	REQUIRE(!lxfi_take(p, LXFI_WRITE, BASE + 56, 8));
	REQUIRE(lxfi_reopen(p, &outer, LXFI_WRITE, BASE, 64));
	lxfi_writers(BASE + 56, count_writer, &sum);
	REQUIRE(sum == p->lp_number && store(p, 0, BASE + 16, 3));
	REQUIRE(lxfi_holder(one, BASE + 56) == NULL);
	lxfi_forget(BASE, 64);
	REQUIRE(!store(p, 0, BASE + 16, 3));
	repay(&outer);
}

/* As mtx_init() and mtx_destroy() would, on a part of an ioctl's data. */
static void
a_loan_cannot_be_kept(void)
{
	struct lxfi_principal *p = lxfi_principal_new(one);
	struct lxfi_cap *loans = NULL;

	for (int turn = 0; turn < 2; turn++) {
		REQUIRE(lxfi_lend(p, &loans, LXFI_WRITE, BASE, 64));
		if (turn == 1)
			lxfi_forget(BASE, 8);
		REQUIRE(take(p, LXFI_WRITE, BASE + 16, 32));
		REQUIRE(lxfi_grant(p, DEVICE, BASE + 16, 1));
		REQUIRE(lxfi_grant(p, LXFI_WRITE, BASE + 16, 32));
		REQUIRE(store(p, 0, BASE + 16, 3));
		repay(&loans);
		REQUIRE(!store(p, 0, BASE + 16, 3) &&
		    !check(p, DEVICE, BASE + 16, 1));
	}

	/* Memory that was freed meanwhile, and allocated again, is its own. */
	REQUIRE(lxfi_lend(p, &loans, LXFI_WRITE, BASE, 64));
	lxfi_forget(BASE, 64);
	REQUIRE(lxfi_grant(p, LXFI_WRITE, BASE, 64));
	repay(&loans);
	REQUIRE(store(p, 0, BASE, 3));
}

static void
parked_loans_are_few(void)
{
	struct lxfi_principal *p = lxfi_principal_new(one);
	struct lxfi_cap *loans = NULL;
	size_t records = 0, chained = 0;

	for (uintptr_t at = BASE + SPAN; at < BASE + 100 * SPAN; at += 40) {
		REQUIRE(lxfi_lend(p, &loans, LXFI_WRITE, at, 8));
		repay(&loans);
	}
	for (struct lxfi_cap *cap = p->lp_caps; cap != NULL;
	    cap = cap->lc_sibling)
		records++;
	REQUIRE(records <= LXFI_PARKED + 1);

	/* As when each of many connections is lent a variable on one stack. */
	for (int i = 0; i < 1000; i++) {
		REQUIRE(lxfi_lend(lxfi_principal_new(one), &loans, LXFI_WRITE,
		    BASE, 8));
		REQUIRE(!store(p, 0, BASE, 3));
		repay(&loans);
	}
	LXFI_FOREACH (cap, BASE, 1)
		chained++;
	REQUIRE(chained <= 8);
}

static void
names_keep_a_principal(void)
{
	struct lxfi_principal *p = lxfi_principal_named(one, BASE);
	struct lxfi_principal *q = lxfi_principal_named(one, BASE + 64);

	REQUIRE(p != q && lxfi_lookup(other, BASE) == NULL);
	REQUIRE(lxfi_christen(p, BASE + 8) == p);
	lxfi_principal_release(p);
	REQUIRE(lxfi_christen(q, BASE + 8) == p);
	lxfi_principal_release(p);
	REQUIRE(lxfi_grant(p, LXFI_WRITE, BASE + SPAN, 8));
	REQUIRE(store(&one->lm_global, 0, BASE + SPAN, 3));
	REQUIRE(lxfi_lookup(one, BASE) == p);
	REQUIRE(lxfi_guess(one, LXFI_NAME, BASE) == p);
	lxfi_principal_release(p);
	lxfi_principal_release(p);
	lxfi_forget(BASE, 8);
	REQUIRE(lxfi_guess(one, LXFI_NAME, BASE) == NULL);
	REQUIRE(lxfi_lookup(one, BASE) == NULL);
	lxfi_forget(BASE + 8, 8);
	lxfi_module_reap(one);
	REQUIRE(store(p, 0, BASE + SPAN, 3));
	REQUIRE(lxfi_holder(one, BASE + SPAN + 7) == p);
	REQUIRE(lxfi_guess(one, LXFI_ANY, BASE + SPAN + 7) == p);
	for (int i = 0; i < 3; i++)
		lxfi_principal_release(p);
	REQUIRE(lxfi_guess(one, LXFI_ANY, BASE + SPAN + 7) == NULL);
	REQUIRE(lxfi_holder(one, BASE + SPAN + 7) == NULL);
	lxfi_module_reap(one);
	REQUIRE(one->lm_instances == q && q->lp_next == NULL);

	/* The next instance has its memory, and none of its rights. */
	REQUIRE(lxfi_principal_new(one) == p && !store(p, 0, BASE + SPAN, 3));
	REQUIRE(lxfi_guess(one, LXFI_ANY, BASE + SPAN + 7) == NULL);
	REQUIRE(lxfi_grant(&other->lm_shared, LXFI_WRITE, BASE + SPAN, 8));
	REQUIRE(!store(&one->lm_global, 0, BASE + SPAN, 3));
}

static void
a_shortage_gives_nothing(void)
{
	struct lxfi_principal *p = lxfi_principal_new(one);
	uintptr_t at = BASE + SPAN;

	REQUIRE(lxfi_grant(p, LXFI_WRITE, BASE, 100));
	lxfi_module_stock(one, lxfi_alloc(sizeof(*p)));
	starved = true;
	REQUIRE(
	    lxfi_principal_new(one) != NULL && lxfi_principal_new(one) == NULL);
	while (lxfi_grant(p, LXFI_WRITE, at, 8))
		at += 512;
	REQUIRE(!store(p, 0, at, 0) && lxfi_principal_named(one, 1) == NULL);
	lxfi_revoke(LXFI_WRITE, BASE + 40, 8);
	REQUIRE(!store(p, 0, BASE + 40, 0));
	starved = false;
}

/* All share principals, sites, records and a page; each has its own bytes. */
static void *
churn(void *argument)
{
	unsigned seed = (uintptr_t)argument;
	uintptr_t mine = BASE + 256 * seed;

	for (int round = 0; round < 10000; round++) {
		uintptr_t name = BASE + SPAN + rand_r(&seed) % 2;
		struct lxfi_principal *p = lxfi_guess(one, LXFI_NAME, name);
		size_t size = 8 + 8 * (rand_r(&seed) % 4);
		struct lxfi_cap *loans = NULL;

		if (p == NULL)
			p = lxfi_principal_named(one, name);

		/* All lend these bytes, and nobody revokes them. */
		REQUIRE(lxfi_lend(p, &loans, PORT,
		    BASE + 2048 + 8 * (round % 99), 8));
		REQUIRE(lxfi_lend(p, &loans, LXFI_WRITE, mine + 128, size));
		REQUIRE(store(p, 1, mine + 128, 3));
		REQUIRE(check(p, PORT, BASE + 2048 + 8 * (round % 99), 8));

		/* Another thread's revocation splits this loan, or comes too
		 * late. */
		lxfi_revoke(LXFI_WRITE, (mine ^ 256) + 128 + 9, 2);
		REQUIRE(store(p, 1, mine + 128, 3));
		repay(&loans);
		REQUIRE(!lxfi_holds(p, LXFI_WRITE, mine + 128, 1));

		REQUIRE(lxfi_grant(p, LXFI_WRITE, mine, size));
		REQUIRE(store(p, 0, mine + size - 8, 3));
		REQUIRE(!store(p, 0, mine + size, 0));
		lxfi_revoke(LXFI_WRITE, mine + 2, 2);
		REQUIRE(!store(p, 0, mine, 2) && store(p, 0, mine + 4, 2));
		lxfi_principal_release(p);
		if (round % 8 == 0)
			lxfi_forget(name, 1);
		if (argument == NULL)
			lxfi_module_reap(one);
		lxfi_revoke(LXFI_WRITE, mine + 5, 1);
		lxfi_forget(mine, size);
	}
	return (NULL);
}

static void
threads_share_records(void)
{
	together(churn);
}

#define OBJECTS	  500
#define OBJECT(n) (BASE + (uintptr_t)(n) * 3000)

static atomic_uint takers[OBJECTS], next_object;
static struct lxfi_principal *heirs[THREADS];

/* All go for the same object, until one of them has it. */
static void *
snatch(void *argument)
{
	jostled = true;
	for (unsigned n; (n = next_object) < OBJECTS;) {
		if (take(heirs[0], LXFI_WRITE, OBJECT(n), 3000))
			takers[n]++;
		give_as(true, heirs[(uintptr_t)argument], DEVICE, OBJECT(n), 1);
		atomic_compare_exchange_strong(&next_object, &n, n + 1);
	}
	return (NULL);
}

static void
a_transfer_happens_once(void)
{
	for (int i = 0; i < THREADS; i++)
		heirs[i] = lxfi_principal_new(one);
	for (int n = 0; n < OBJECTS; n++)
		REQUIRE(lxfi_grant(heirs[0], LXFI_WRITE, OBJECT(n), 3000));
	REQUIRE(!lxfi_take(heirs[1], LXFI_WRITE, BASE, 1));
	together(snatch);
	for (int n = 0; n < OBJECTS; n++) {
		int holders = 0;

		for (int i = 0; i < THREADS; i++)
			holders += lxfi_holds(heirs[i], DEVICE, OBJECT(n), 1);
		REQUIRE(takers[n] == 1 && holders == 1);
	}
}

int
main(void)
{
	static void (*const cases[])(void) = { agrees_with_a_map,
		transfers_agree_with_a_map, kinds_are_apart,
		writers_are_counted_by_part, loans_nest, a_loan_cannot_be_kept,
		parked_loans_are_few, names_keep_a_principal,
		a_shortage_gives_nothing, threads_share_records,
		a_transfer_happens_once };

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		one = load();
		other = load();
		cases[i]();
		unload(one);
		unload(other);
		for (size_t n = 0; n < LXFI_BUCKETS; n++)
			REQUIRE(lxfi_chains[n] == 0);
	}
	return (0);
}
