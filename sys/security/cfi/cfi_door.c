/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Gives the solver the findings about foreign code, and the facts behind just
 * those doors that the findings name; see cfi_door.h.
 */

#include "cfi_internal.h"

struct opening {
	struct cfi_flow *flow;
	const struct cfi_binary *binaries;
	bool *added; /* for the doors' facts of each binary in turn */
};

/* Doors lead to a directory's, and that to its structs', so this is shallow. */
static void
open_door(const struct opening *opening, uint64_t door)
{
	bool *added = opening->added;

	for (const struct cfi_binary *binary = opening->binaries;
	    binary != NULL; added += binary->ndoors, binary = binary->next) {
		const struct cfi_fact *facts = binary->doors, *found;
		size_t i;

		if (binary->ndoors == 0)
			continue;
		found = bsearch(&door, facts, binary->ndoors, sizeof(*facts),
		    cfi_compare_words);
		if (found == NULL || added[found - facts])
			continue;
		while (found > facts && found[-1].cf_dst == door)
			found--;
		for (i = found - facts;
		    i < binary->ndoors && facts[i].cf_dst == door; i++) {
			added[i] = true;
			cfi_flow_add(opening->flow, &facts[i], 1);
			if (facts[i].cf_kind == CFI_FACT_COPY)
				open_door(opening, facts[i].cf_src);
		}
	}
}

void
cfi_doors_open(struct cfi_flow *flow, const struct cfi_binary *binaries)
{
	struct opening opening = { flow, binaries, NULL };
	const struct cfi_binary *binary, *kernel = binaries;
	size_t doors = 0, findings = 0;

	for (binary = binaries; binary != NULL; binary = binary->next) {
		doors += binary->ndoors;
		findings += binary->foreign.facts.count;
		kernel = binary;
	}
	if (findings == 0)
		return;

	cfi_flow_add(flow, kernel->image->ci_facts, kernel->image->ci_nfacts);
	opening.added = cfi_flow_alloc(doors * sizeof(bool));
	for (binary = binaries; binary != NULL; binary = binary->next) {
		for (size_t i = 0; i < binary->foreign.facts.count; i++) {
			const struct cfi_fact *fact =
			    &binary->foreign.facts.at[i];

			cfi_flow_add(flow, fact, 1);
			if (fact->cf_kind == CFI_FACT_COPY)
				open_door(&opening, fact->cf_src);
			else if (fact->cf_kind == CFI_FACT_STORE)
				open_door(&opening, fact->cf_dst);
		}
	}
	cfi_flow_free(opening.added);
}
