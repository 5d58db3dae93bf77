/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's table updates, on made-up binaries.  Modules come and go in a
 * seeded order.  After each change every set must hold just what a model says,
 * and all the while another thread calls through the kernel's sets.
 */

#include <err.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy_host.h"

#define BINARIES  6 /* the first is the kernel */
#define FUNCTIONS 48
#define SETS	  8
#define STEPS	  100
#define LINKED	  3 /* members of the one table that the kernel's sets share */
#define SLOTS	  16

/* Function 0 has the same id in every binary, as if built from one source. */
#define FUNCTION_ID(b, f)                                             \
	((uint64_t)((f) == 0 ? 64 : (b) * FUNCTIONS + (f) + 64) * 4 + \
	    CFI_CLASS_CODE)
#define SET_NODE(s) ((uint64_t)(s + 1) << 32)

static struct binary {
	struct {
		uint32_t padding[2], nop, index, code[4];
	} text[FUNCTIONS];
	uintptr_t linked[1 + SLOTS];
	struct cfi_set sets[SETS];
	struct cfi_target targets[FUNCTIONS];
	struct cfi_fact facts[SETS * FUNCTIONS];
	struct cfi_image image;
	struct cfi_set pool;
	uintptr_t empty[2];
	bool flows[SETS][FUNCTIONS];
	bool loaded;
} world[BINARIES];

static uint64_t graph_ids[LINKED + SETS];
static uint32_t graph_held[LINKED + SETS], graph_tokens[2 + LINKED];
static const uint32_t graph_edge_start[LINKED + SETS + 1];

#define DOOR(n)	 ((uint64_t)(n + 1) << 40)
#define PASS_ALL 0xf

static const struct cfi_fact doors[] = {
	{ DOOR(0), DOOR(2), 0, CFI_FACT_COPY, PASS_ALL },
	{ DOOR(1), SET_NODE(1), 0, CFI_FACT_TOKEN, 0 },
	{ DOOR(2), SET_NODE(2), 0, CFI_FACT_TOKEN, 0 },
};

static const struct cfi_fact foreign_flows[] = {
	{ CFI_NODE_POOL, CFI_TOKEN_TAKEN, 0, CFI_FACT_TOKEN, 0 },
	{ CFI_NODE_EXPORTS, CFI_TOKEN_POOL, 0, CFI_FACT_TOKEN, 0 },
	{ CFI_NODE_IMPORTS, CFI_NODE_EXPORTS, 0, CFI_FACT_STORE, PASS_ALL },
};

const struct cfi_image cfi_image = {
	.ci_facts = foreign_flows,
	.ci_nfacts = 3,
	.ci_sets = world[0].sets,
	.ci_nsets = SETS,
	.ci_targets = world[0].targets,
	.ci_ntargets = FUNCTIONS,
	.ci_graph = { graph_ids, graph_held, graph_tokens, graph_edge_start,
	    NULL, LINKED + SETS },
};

static bool done;

static uintptr_t
address(int b, int f)
{
	return ((uintptr_t)world[b].text[f].code);
}

/* A thunk's lookup: the mask is read first, and may be out of date. */
static bool
at_home(const struct cfi_set *set, uintptr_t function)
{
	uint64_t mask = __atomic_load_n((const uint64_t *)&set->cs_mask,
	    __ATOMIC_ACQUIRE);
	const uintptr_t *table = __atomic_load_n(&set->cs_table,
	    __ATOMIC_ACQUIRE);

	return (__atomic_load_n(&table[(index_of(set, function) & mask) / 8],
		    __ATOMIC_RELAXED) == function);
}

static bool
admits(const struct cfi_set *set, uintptr_t function)
{
	const uintptr_t *table;

	if (at_home(set, function))
		return (true);
	table = __atomic_load_n(&set->cs_table, __ATOMIC_ACQUIRE);
	for (size_t slot = 0;
	    slot <= __atomic_load_n(&table[-1], __ATOMIC_RELAXED) / 8; slot++)
		if (__atomic_load_n(&table[slot], __ATOMIC_RELAXED) == function)
			return (true);
	return (false);
}

static void *
call_all_the_while(void *arg)
{
	while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE))
		for (int s = 0; s < SETS; s++)
			for (int f = 0; f <= LINKED; f++)
				if (admits(&world[0].sets[s], address(0, f)) !=
				    (f < LINKED))
					errx(1,
					    "set %d erred on %d during an update",
					    s, f);
	return (arg);
}

/* Lay out a binary as it comes from the link. */
static void
link_binary(int b)
{
	struct binary *binary = &world[b];
	uintptr_t *table = cfi_table_init(binary->linked, b == 0 ? SLOTS : 1);
	size_t nfacts = 0;

	for (int f = 0; f < FUNCTIONS; f++) {
		/* A few are in assembly, with some other bytes before them. */
		binary->text[f].nop = f % 16 == 15 ? 0 : CFI_PREFIX_NOP;
		binary->text[f].index = f * 8;
		binary->targets[f] = (struct cfi_target){ FUNCTION_ID(b, f),
			address(b, f) };
	}
	for (int s = 0; s < SETS; s++) {
		binary->sets[s] = (struct cfi_set){ .cs_table = table,
			.cs_mask = cfi_table_mask(table),
			.cs_node = SET_NODE(s) };
		for (int f = 0; f < FUNCTIONS; f++)
			if (binary->flows[s][f])
				binary->facts[nfacts++] = (struct cfi_fact){
					SET_NODE(s), FUNCTION_ID(b, f), 0,
					CFI_FACT_TOKEN, 0
				};
	}
	binary->image = (struct cfi_image){ .ci_sets = binary->sets,
		.ci_nsets = SETS,
		.ci_targets = binary->targets,
		.ci_ntargets = FUNCTIONS,
		.ci_facts = binary->facts,
		.ci_nfacts = nfacts };
	binary->loaded = true;
}

static void
boot(void)
{
	link_binary(0);
	world[0].pool = (struct cfi_set){ .cs_table = &world[0].empty[1],
		.cs_node = CFI_NODE_POOL };
	pool = &world[0].pool;
	for (int f = 0; f < LINKED; f++) {
		world[0].linked[1 + f] = address(0, f);
		graph_ids[f] = FUNCTION_ID(0, f);
	}
	for (int s = 0; s < SETS; s++) {
		graph_ids[LINKED + s] = SET_NODE(s);
		graph_held[LINKED + s] = 1; /* after the empty set */
		graph_tokens[1] = LINKED;
		for (int f = 0; f < LINKED; f++) {
			graph_tokens[2 + f] = f;
			world[0].flows[s][f] = true;
		}
		for (int b = 1; b < BINARIES; b++)
			for (int f = 0; f < FUNCTIONS; f++)
				world[b].flows[s][f] = f == 0 ||
				    random() % (3 * SETS) < s;
	}
	cfi_policy_init((struct cfi_binary){ .image = &cfi_image,
	    .start = (uintptr_t)&world[0],
	    .size = sizeof(world[0]),
	    .doors = doors,
	    .ndoors = 3 });
}

static void
toggle(int b)
{
	uintptr_t start = (uintptr_t)&world[b];

	if (world[b].loaded) {
		cfi_policy_evict(cfi_policy_module_at(start));
		world[b].loaded = false;
		return;
	}
	link_binary(b);
	cfi_policy_admit((struct cfi_binary){ .image = &world[b].image,
	    .start = start,
	    .size = sizeof(world[b]) });
	for (int f = 15; f < FUNCTIONS; f += 16)
		if (world[b].text[f].index != f * 8u)
			errx(1, "an index was written over code");
}

static void
check_set(const struct cfi_set *set, int s, long *members, long *homes)
{
	size_t count = 0;

	for (int b = 0; b < BINARIES; b++) {
		for (int f = 0; f < FUNCTIONS; f++) {
			bool member = world[b].loaded && world[b].flows[s][f];

			if (admits(set, address(b, f)) != member)
				errx(1, "set %d errs on function %d of %d", s,
				    f, b);
			count += member;
			*homes += at_home(set, address(b, f));
		}
	}
	if (cfi_set_count(set) != count ||
	    count > cfi_table_capacity(set->cs_table) ||
	    set->cs_mask != cfi_table_mask(set->cs_table))
		errx(1, "set %d has a malformed table", s);
	*members += count;
}

static void
check_open(int open_set, size_t pool_members)
{
	for (int s = 0; s < SETS; s++)
		if ((world[0].sets[s].cs_flags == CFI_SET_FOREIGN) !=
			(s == open_set) ||
		    cfi_set_count(&world[0].sets[s]) != LINKED)
			errx(1, "foreign code changed set %d wrongly", s);
	if (cfi_set_count(pool) != pool_members ||
	    admits(pool, address(1, 1)) != (pool_members > 0))
		errx(1, "the pool has the wrong members");
}

/* A foreign module opens just the set behind the door that it names. */
static void
check_foreign(void)
{
	static const struct cfi_image no_image;
	struct cfi_fact facts[] = { { CFI_NODE_IMPORTS, DOOR(0), 0,
	    CFI_FACT_COPY, PASS_ALL } };
	struct cfi_target taken[] = { { CFI_TOKEN_TAKEN, address(1, 1) } };
	uintptr_t start = (uintptr_t)&world[1];

	cfi_policy_admit((struct cfi_binary){ .image = &no_image,
	    .start = start,
	    .size = sizeof(world[1]),
	    .foreign = { { facts, 1, 1 }, { taken, 1, 1 } } });
	check_open(2, 1);
	cfi_policy_evict(cfi_policy_module_at(start));
	check_open(-1, 0);
}

int
main(void)
{
	uintptr_t linked[1 + SLOTS];
	long members = 0, homes = 0, ignored = 0;
	size_t settled;
	pthread_t caller;

	srandom(1);
	boot();
	memcpy(linked, world[0].linked, sizeof(linked));
	if (pthread_create(&caller, NULL, call_all_the_while, NULL) != 0)
		errx(1, "pthread_create");

	/* Foreign code's changes to a set race with the calls, too. */
	check_foreign();

	/* After this, the kernel's tables have had their largest size. */
	for (int i = 0; i < 2 * (BINARIES - 1); i++)
		toggle(1 + i % (BINARIES - 1));
	settled = arena_bytes;

	for (int step = 0; step < STEPS; step++) {
		toggle(1 + random() % (BINARIES - 1));
		for (int b = 0; b < BINARIES; b++)
			for (int s = 0; world[b].loaded && s < SETS; s++)
				check_set(&world[b].sets[s], s,
				    b == 0 ? &members : &ignored,
				    b == 0 ? &homes : &ignored);
	}
	for (int b = 1; b < BINARIES; b++)
		if (world[b].loaded)
			toggle(b);
	__atomic_store_n(&done, true, __ATOMIC_RELEASE);
	pthread_join(caller, NULL);

	if (memcmp(linked, world[0].linked, sizeof(linked)) != 0)
		errx(1, "a shared table was changed");
	if (arena_bytes != settled)
		errx(1, "tables grew from %zu to %zu bytes", settled,
		    arena_bytes);
	if (homes < members * 95 / 100)
		errx(1, "only %ld of %ld members are at home", homes, members);
	printf("%d loads and unloads; %ld of %ld members at home\n", STEPS,
	    homes, members);
	return (0);
}
