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
#include <stdlib.h>

#include <security/lxfi/lxfi_cap.c>
#include <security/lxfi/lxfi_principal.c>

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
	static unsigned char map[SPAN + 8];
	unsigned allowed = 0, refused = 0, seed = 1;

	for (int round = 0; round < 4000; round++) {
		size_t at = rand_r(&seed) % SPAN;
		size_t size = rand_r(&seed) % (round % 16 == 0 ? SPAN : 200);
		int owner = rand_r(&seed) % (GLOBAL + 3);

		size = size > SPAN - at ? SPAN - at : size;
		if (owner < GLOBAL)
			REQUIRE(lxfi_grant(who[owner], LXFI_WRITE, BASE + at,
			    size));
		else
			lxfi_revoke(LXFI_WRITE, BASE + at, size);
		for (size_t i = at; i < at + size; i++)
			map[i] = owner < GLOBAL ? map[i] | 1 << owner : 0;

		/* Mistakes are at the edges. */
		for (int probe = 0; probe < 40; probe++) {
			size_t width = rand_r(&seed) % LXFI_WIDTHS;
			size_t near = (probe % 2 ? at : at + size) + SPAN - 8;
			size_t byte = (near + rand_r(&seed) % 16) % SPAN;
			int p = rand_r(&seed) % ALL;
			bool expected = true;

			for (size_t i = 0; i < (size_t)1 << width; i++)
				expected &= (map[byte + i] & uses[p]) != 0;
			REQUIRE(store(who[p], probe % 2, BASE + byte, width) ==
			    expected);
			++*(expected ? &allowed : &refused);
		}
	}
	REQUIRE(allowed > 10000 && refused > 10000);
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

	/* A WRITE's record, once it is used for a REF, allows no store. */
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
loans_nest(void)
{
	struct lxfi_principal *p = lxfi_principal_new(one);

	REQUIRE(lxfi_lend(p, LXFI_WRITE, BASE, 64) &&
	    lxfi_lend(p, LXFI_WRITE, BASE, 64));
	REQUIRE(lxfi_grant(p, LXFI_WRITE, BASE, 8));
	lxfi_recall(p, LXFI_WRITE, BASE, 64);
	REQUIRE(store(p, 0, BASE + 56, 3));
	lxfi_revoke(LXFI_WRITE, BASE + 16, 8);
	lxfi_recall(p, LXFI_WRITE, BASE, 64);
	REQUIRE(!store(p, 0, BASE + 56, 3) && !store(p, 0, BASE + 8, 0));
	REQUIRE(store(p, 0, BASE, 3));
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
	lxfi_forget(BASE, 8);
	REQUIRE(lxfi_lookup(one, BASE) == NULL);
	lxfi_forget(BASE + 8, 8);
	lxfi_module_reap(one);
	REQUIRE(store(p, 0, BASE + SPAN, 3));
	REQUIRE(lxfi_holder(one, BASE + SPAN + 7) == p);
	lxfi_principal_release(p);
	lxfi_principal_release(p);
	REQUIRE(lxfi_holder(one, BASE + SPAN + 7) == NULL);
	lxfi_module_reap(one);
	REQUIRE(one->lm_instances == q && q->lp_next == NULL);

	/* The record goes to another module, and no site may remember it. */
	REQUIRE(lxfi_grant(&other->lm_shared, LXFI_WRITE, BASE + SPAN, 8));
	REQUIRE(!store(&one->lm_global, 0, BASE + SPAN, 3));
}

static void
a_shortage_gives_nothing(void)
{
	struct lxfi_principal *p = lxfi_principal_new(one);
	uintptr_t at = BASE + SPAN;

	REQUIRE(lxfi_grant(p, LXFI_WRITE, BASE, 100));
	starved = true;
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
		struct lxfi_principal *p = lxfi_principal_named(one, name);
		size_t size = 8 + 8 * (rand_r(&seed) % 4);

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
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		REQUIRE(
		    pthread_create(&threads[i], NULL, churn, (void *)i) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

int
main(void)
{
	static void (*const cases[])(void) = { agrees_with_a_map,
		kinds_are_apart, loans_nest, names_keep_a_principal,
		a_shortage_gives_nothing, threads_share_records };

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		one = load();
		other = load();
		cases[i]();
		unload(one);
		unload(other);
		for (size_t n = 0; n < LXFI_BUCKETS; n++)
			REQUIRE(lxfi_table[n].lb_first == NULL);
	}
	return (0);
}
