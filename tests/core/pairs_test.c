/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's table of pairs, on made-up binaries.  Modules come and go in a
 * seeded order.  After each change the table must hold just the pairs that a
 * model finds by brute force, and at every single store it must still hold the
 * kernel's own, as a reader on another CPU needs.
 */

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CFI_SEALED volatile
static void cfi_write(const volatile void *dst, const void *src, size_t len);
static const struct cfi_image *cfi_kernel_image;

#include "security/cfi/cfi_flow.c"
#include "security/cfi/cfi_pairs.c"
#include "security/cfi/cfi_returns.c"

#define BINARIES 6 /* the first is the kernel */
#define LABELS	 64
#define SETS	 8 /* the first labels; the others are functions */
#define LINKS	 12
#define STEPS	 40

static struct binary {
	struct cfi_binary binary;
	struct cfi_image image;
	struct cfi_returns returns;
	struct cfi_set sets[SETS];
	struct cfi_fact facts[LINKS];
	struct cfi_lead leads[LINKS];
	bool step[LABELS][LABELS];
	bool loaded;
} world[BINARIES];

static uint64_t labels[LABELS];
static bool reaches[LABELS][LABELS], always[LABELS][LABELS];
static void *kept[32];
static size_t nkept;

void *
cfi_flow_alloc(size_t size)
{
	return (calloc(1, size));
}

void
cfi_flow_free(void *memory)
{
	free(memory);
}

const void *
cfi_arena_alloc(const struct cfi_arena *arena, size_t size)
{
	if (arena != &world[0].binary.arena)
		errx(1, "the table would go with a module");
	if (nkept == 12)
		errx(1, "the table keeps growing");
	return (kept[nkept++] = calloc(1, size));
}

int
cfi_compare_words(const void *a, const void *b)
{
	return (*(uint64_t *)a < *(uint64_t *)b ?
		-1 :
		*(uint64_t *)a > *(uint64_t *)b);
}

static void
compare(bool model[LABELS][LABELS], bool exactly)
{
	for (int site = 0; site < LABELS; site++)
		for (int own = SETS; own < LABELS; own++) {
			bool held = cfi_pairs_hold(PAIRS, labels[own],
			    labels[site]);

			if (site != own && held != model[site][own] &&
			    (exactly || !held))
				errx(1, "%d returning to %d: %s", own, site,
				    held ? "allowed" : "refused");
		}
}

static void
cfi_write(const volatile void *dst, const void *src, size_t len)
{
	memcpy((void *)dst, src, len);
	compare(always, false);
}

static bool
is_target(void *arg, uint64_t id)
{
	return (id != *(uint64_t *)arg);
}

static void
invent(struct binary *b)
{
	for (int i = 0; i < SETS; i++)
		b->sets[i].cs_node = labels[i];
	for (int i = 0; i < LINKS; i++) {
		int set = random() % SETS, member = SETS + random() % 24;
		int from = SETS + random() % (LABELS - SETS);
		int to = random() % LABELS;

		b->facts[i] = (struct cfi_fact){ labels[set], labels[member], 0,
			CFI_FACT_TOKEN, 0 };
		b->leads[i] = (struct cfi_lead){ labels[from], labels[to] };
		b->step[set][member] |= member != SETS; /* not a target */
		b->step[from][to] = true;
	}
	b->returns = (struct cfi_returns){ .cr_leads = b->leads,
		.cr_nleads = LINKS };
	b->image = (struct cfi_image){ .ci_sets = b->sets,
		.ci_nsets = SETS,
		.ci_returns = &b->returns };
	b->binary.image = &b->image;
}

static void
update(void)
{
	struct cfi_flow *flow = cfi_flow_create(NULL);
	const struct cfi_binary *list = NULL;

	memset(reaches, 0, sizeof(reaches));
	for (struct binary *b = world; b < world + BINARIES; b++) {
		if (!b->loaded)
			continue;
		b->binary.next = list;
		list = &b->binary;
		cfi_flow_add(flow, b->facts, LINKS);
		for (int i = 0; i < LABELS * LABELS; i++)
			reaches[i / LABELS][i % LABELS] |=
			    b->step[i / LABELS][i % LABELS];
	}
	for (int via = 0; via < LABELS; via++)
		for (int from = 0; from < LABELS; from++)
			for (int to = 0; reaches[from][via] && to < LABELS;
			    to++)
				reaches[from][to] |= reaches[via][to];

	cfi_flow_solve(flow);
	cfi_pairs_update(list,
	    (struct cfi_return_sources){ .flow = flow,
		.is_target = is_target,
		.arg = &labels[SETS] });
	cfi_flow_destroy(flow);
	compare(reaches, true);
}

int
main(void)
{
	struct cfi_pair *first = cfi_pairs_copy(NULL, 2);

	srandom(1);
	for (int i = 0; i < LABELS; i++)
		labels[i] = cfi_flow_part(i, 1) |
		    (i < SETS ? CFI_CLASS_CELL : CFI_CLASS_CODE);
	for (int b = 0; b < BINARIES; b++)
		invent(&world[b]);
	cfi_kernel_image = &world[0].image;
	world[0].returns.cr_pairs = first;
	world[0].loaded = true;
	update();
	memcpy(always, reaches, sizeof(always));

	for (int step = 0; step < STEPS; step++) {
		world[1 + random() % (BINARIES - 1)].loaded ^= true;
		update();
	}
	free(first - 1);
	return (0);
}
