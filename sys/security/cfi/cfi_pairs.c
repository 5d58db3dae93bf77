/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The table of pairs in force, kept in step with the loaded modules.
 *
 * Its readers take no lock and may be preempted for any time, so it changes in
 * place, a word at a time, and is never freed.  One that fills up gives way to
 * another of twice the size; a reader still in the old one seeks a pair that
 * was there before its call was made.
 *
 * Foreign code has neither markers nor checks.  Any function may return to a
 * call in it, and to a call of ours that can have entered it, since it may have
 * left by a jump.
 */

#include "cfi_internal.h"

#define FOREIGN_PAGE 4096

/* The pointer is sealed, and the loader changes it. */
#define PAIRS                                                        \
	(*(const struct cfi_pair *const volatile *)&cfi_kernel_image \
		->ci_returns->cr_pairs)

/* A slot whose pair has gone counts too, since it does not end a search. */
static uint64_t
slots_in_use(const struct cfi_pair *table)
{
	uint64_t used = 0;

	for (uint64_t i = 0; i < cfi_pairs_slots(table); i++)
		used += table[i].cp_check != 0;
	return (used);
}

static bool
lacks(const struct cfi_pair *table, const struct cfi_pair *pair)
{
	return (pair->cp_check > CFI_PAIR_REMOVED &&
	    cfi_pairs_search(table, *pair)->cp_check == 0);
}

/* Returns whether that took a slot which had never been used. */
static bool
insert(const struct cfi_pair *table, const struct cfi_pair *pair)
{
	uint64_t at = (pair->cp_check + pair->cp_site) / sizeof(*pair);
	uint64_t mask = cfi_pairs_slots(table) - 1;
	bool fresh;

	while (table[at & mask].cp_check > CFI_PAIR_REMOVED)
		at++;
	fresh = table[at & mask].cp_check == 0;

	/* A reader looks at cp_check first, and stores stay in order. */
	cfi_write(&table[at & mask].cp_site, &pair->cp_site, sizeof(uint64_t));
	cfi_write(&table[at & mask].cp_check, &pair->cp_check,
	    sizeof(uint64_t));
	return (fresh);
}

static void
replace(const struct cfi_arena *arena, const struct cfi_pair *wanted,
    uint64_t slots)
{
	struct cfi_pair *draft = cfi_pairs_copy(wanted, slots) - 1;
	const struct cfi_pair *sealed;

	sealed = cfi_arena_alloc(arena, (1 + slots) * sizeof(*sealed));
	for (uint64_t i = 0; i <= slots; i++)
		if (draft[i].cp_site != 0)
			cfi_write(&sealed[i], &draft[i], sizeof(*sealed));
	sealed++;
	cfi_write(&PAIRS, &sealed, sizeof(sealed));
	cfi_flow_free(draft);
}

static void
publish(const struct cfi_arena *arena, const struct cfi_pair *wanted)
{
	static const uint64_t removed = CFI_PAIR_REMOVED;
	const struct cfi_pair *table = PAIRS;
	uint64_t slots = cfi_pairs_slots(table), used = slots_in_use(table);

	for (uint64_t i = 0; i < slots; i++)
		if (lacks(wanted, &table[i]))
			cfi_write(&table[i].cp_check, &removed,
			    sizeof(removed));
	for (uint64_t i = 0; i < cfi_pairs_slots(wanted); i++) {
		if (!lacks(table, &wanted[i]))
			continue;
		if (4 * (used + 1) > 3 * slots) {
			do
				slots *= 2;
			while (slots < cfi_pairs_slots(wanted));
			replace(arena, wanted, slots);
			return;
		}
		used += insert(table, &wanted[i]);
	}
}

static uint64_t
page_label(uintptr_t address)
{
	return (address / FOREIGN_PAGE * FOREIGN_PAGE | CFI_CLASS_CODE);
}

/* Stands for whatever function starts at an address. */
static uint64_t
entry_label(uintptr_t address)
{
	return (cfi_flow_part(address, 1) | CFI_CLASS_CODE);
}

void
cfi_pairs_update(const struct cfi_binary *binaries,
    struct cfi_return_sources from)
{
	CFI_VECTOR(struct cfi_lead) leads = { 0 };
	CFI_VECTOR(uint64_t) sets = { 0 };
	const struct cfi_binary *binary, *kernel = binaries;
	struct cfi_pair *wanted;

	for (binary = binaries; binary != NULL; binary = binary->next) {
		const struct cfi_image *image = binary->image;
		const struct cfi_returns *own = image->ci_returns;
		uintptr_t end = binary->start + binary->size;

		for (size_t i = 0; i < image->ci_nsets; i++)
			CFI_VECTOR_PUSH(&sets, image->ci_sets[i].cs_node);
		for (size_t i = 0; own != NULL && i < own->cr_nleads; i++)
			CFI_VECTOR_PUSH(&leads, own->cr_leads[i]);
		for (size_t i = 0; i < image->ci_ntargets; i++) {
			const struct cfi_target *target = &image->ci_targets[i];
			struct cfi_lead imported = { target->ct_id,
				entry_label(target->ct_address) };

			if (target->ct_address - binary->start >= binary->size)
				CFI_VECTOR_PUSH(&leads, imported);
		}
		for (uintptr_t page = page_label(binary->start);
		    binary->foreign.facts.count > 0 && page <= end;
		    page += FOREIGN_PAGE)
			CFI_VECTOR_PUSH(&leads,
			    ((struct cfi_lead){ page,
				CFI_LABEL_CALLED_OUTSIDE }));
		kernel = binary;
	}
	if (leads.count > 0)
		qsort(leads.at, leads.count, sizeof(*leads.at),
		    cfi_compare_words);
	from.leads = leads.at;
	from.nleads = leads.count;
	from.sets = sets.at;
	from.nsets = sets.count;
	wanted = cfi_pairs_solve(&from);
	publish(&kernel->arena, wanted);
	cfi_flow_free(wanted - 1);
	cfi_flow_free(leads.at);
	cfi_flow_free(sets.at);
}

static bool
is_foreign(uintptr_t address)
{
	return (cfi_pairs_hold(PAIRS, CFI_LABEL_CALLED_OUTSIDE,
	    page_label(address)));
}

/*
 * What the call before an address calls, past the stub by which a module leaves
 * its own part.  Only a marker shows that the call, and so the stub, is ours.
 */
static uintptr_t
final_callee(uintptr_t address)
{
	static const uint8_t jump[] = { 0xff, 0x25 }, push[] = { 0xff, 0x35 },
			     retpoline[] = { 0xe8, 7, 0, 0, 0, 0xf3, 0x90 };
	uintptr_t callee = cfi_direct_callee(address);
	const uint8_t *code = (const uint8_t *)callee, *next;
	int32_t distance;

	if (callee == 0 || *(const uint16_t *)address != CFI_MARKER)
		return (callee);
	next = code + sizeof(jump) + sizeof(distance);
	if (__builtin_memcmp(code, jump, sizeof(jump)) != 0 &&
	    (__builtin_memcmp(code, push, sizeof(push)) != 0 ||
		__builtin_memcmp(next, retpoline, sizeof(retpoline)) != 0))
		return (callee);
	__builtin_memcpy(&distance, code + sizeof(jump), sizeof(distance));
	return (*(const uintptr_t *)(next + distance));
}

bool
cfi_pairs_admit_foreign(uintptr_t target)
{
	uint64_t label = cfi_marker_label(target);

	if (!cfi_follows_call(target))
		return (false);
	return (is_foreign(target) || is_foreign(final_callee(target)) ||
	    cfi_pairs_hold(PAIRS, CFI_TOKEN_POOL, label) ||
	    cfi_pairs_hold(PAIRS, CFI_TOKEN_METHOD, label));
}

/* The linker lets a module use a static function, whose label it cannot know.
 */
bool
cfi_pairs_admit_static(uintptr_t target, uintptr_t function)
{
	return (*(const uint16_t *)target == CFI_MARKER &&
	    (final_callee(target) == function ||
		cfi_pairs_hold(PAIRS, entry_label(function),
		    cfi_marker_label(target))));
}

#ifdef _KERNEL
FEATURE(cfi_returns, "Control-flow integrity for returns");

static int
sysctl_return_pairs(SYSCTL_HANDLER_ARGS)
{
	const struct cfi_pair *table = PAIRS;
	u_long count = 0;

	for (uint64_t i = 0; i < cfi_pairs_slots(table); i++)
		count += table[i].cp_check > CFI_PAIR_REMOVED;
	return (sysctl_handle_long(oidp, &count, 0, req));
}
SYSCTL_PROC(_security_cfi, OID_AUTO, return_pairs,
    CTLTYPE_ULONG | CTLFLAG_RD | CTLFLAG_MPSAFE, NULL, 0, sysctl_return_pairs,
    "LU", "Labels that returns accept beside their own");
#endif
