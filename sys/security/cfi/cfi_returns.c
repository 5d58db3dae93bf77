/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Pairs each marker's label with every function that can return to it.
 * Freestanding: cfi-tables runs this at the link, and the kernel whenever a
 * module comes or goes.
 */

#ifdef _KERNEL
#include <sys/param.h>
#else
#include <stddef.h>
#endif

#include "cfi_ranges.h"
#include "cfi_returns.h"
#include "cfi_vector.h"

#define FIRST_SLOTS 16

struct walk {
	const struct cfi_return_sources *from;
	struct cfi_ranges ranges; /* of the leads */
	struct cfi_pair *table;
	uint64_t pairs;
	uint64_t site;
	CFI_VECTOR(uint64_t) pending;
};

static void
place(struct cfi_pair *table, struct cfi_pair pair)
{
	table[cfi_pairs_search(table, pair) - table] = pair;
}

struct cfi_pair *
cfi_pairs_copy(const struct cfi_pair *table, uint64_t slots)
{
	struct cfi_pair *copy = cfi_flow_alloc((1 + slots) * sizeof(*copy));

	(copy++)->cp_site = (slots - 1) * sizeof(*copy);
	for (uint64_t i = 0; table != NULL && i < cfi_pairs_slots(table); i++)
		if (table[i].cp_check > CFI_PAIR_REMOVED)
			place(copy, table[i]);
	return (copy);
}

/* The table doubles as the record of where this walk has been. */
static void
reach(struct walk *walk, uint64_t function)
{
	struct cfi_pair *old = walk->table;

	if (function == walk->site || cfi_pairs_hold(old, function, walk->site))
		return;
	if (2 * ++walk->pairs > cfi_pairs_slots(old)) {
		walk->table = cfi_pairs_copy(old, 2 * cfi_pairs_slots(old));
		cfi_flow_free(old - 1);
	}
	place(walk->table, (struct cfi_pair){ -function, walk->site });
	CFI_VECTOR_PUSH(&walk->pending, function);
}

static void
reach_member(void *arg, uint64_t token)
{
	struct walk *walk = arg;

	if (CFI_CLASS_OF(token) == CFI_CLASS_CODE &&
	    walk->from->is_target(walk->from->arg, token))
		reach(walk, token);
}

static void
enter(struct walk *walk, uint64_t label)
{
	if (CFI_CLASS_OF(label) == CFI_CLASS_CODE)
		reach(walk, label);
	else
		cfi_flow_tokens(walk->from->flow, label, CFI_FLOW_ALL,
		    reach_member, walk);
}

static void
follow_leads(struct walk *walk, uint64_t label)
{
	const struct cfi_lead *leads = walk->from->leads;

	for (size_t i =
		 cfi_ranges_seek(&walk->ranges, leads, sizeof(*leads), label);
	    i < walk->from->nleads && leads[i].cl_from == label; i++)
		enter(walk, leads[i].cl_to);
}

static void
walk_from(struct walk *walk, uint64_t site)
{
	walk->site = site;
	enter(walk, site);
	follow_leads(walk, site);
	while (walk->pending.count > 0)
		follow_leads(walk, walk->pending.at[--walk->pending.count]);
}

struct cfi_pair *
cfi_pairs_solve(const struct cfi_return_sources *from)
{
	struct walk walk = { .from = from,
		.ranges = cfi_ranges_make(from->leads, sizeof(*from->leads),
		    from->nleads),
		.table = cfi_pairs_copy(NULL, FIRST_SLOTS) };

	for (size_t i = 0; i < from->nsets; i++)
		walk_from(&walk, from->sets[i]);
	for (size_t i = 0; i < from->nleads; i++)
		if (i == 0 || from->leads[i].cl_from != walk.site)
			walk_from(&walk, from->leads[i].cl_from);
	cfi_flow_free(walk.ranges.first);
	cfi_flow_free(walk.pending.at);
	return (walk.table);
}
