/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Changing a set's table while other CPUs call through it, with no lock.
 *
 * A caller reads cs_mask, then cs_table, then one slot, and may be preempted
 * for any time in between.  Three rules keep it safe:
 *
 *  - A member never moves within a table, so a search cannot miss one that
 *    stays.  Each slot changes by one store, to 0 or to another member.
 *  - A set's table is only ever replaced by one at least as large, and the mask
 *    changes last, so any mask fits any table that is read after it.
 *  - A replaced table lasts as long as the binary whose code reads it.  Sizes
 *    double, so all of a set's old tables together are smaller than its newest.
 *
 * A table from the link may be shared by several sets, and is never changed.
 * A table made here belongs to one set, and remembers the linked one:
 *
 *	[ linked table ] [ mask ] [ slot 0 ] [ slot 1 ] ...
 */

#include "cfi_internal.h"
#include "cfi_table.h"

#define LINKED_TABLE (-2)
#define HEADER_WORDS 2

_Static_assert(CFI_SET_TABLE < CFI_SET_MASK, "the mask must be stored last");

int
cfi_compare_words(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return ((x > y) - (x < y));
}

size_t
cfi_set_count(const struct cfi_set *set)
{
	const uintptr_t *table = __atomic_load_n(&set->cs_table,
	    __ATOMIC_ACQUIRE);
	size_t count = 0;

	for (size_t slot = 0; slot < cfi_table_slots(table); slot++)
		count += table[slot] != 0;
	return (count);
}

void
cfi_set_flag(const struct cfi_set *set, uint32_t flag, bool on)
{
	struct cfi_set next = *set;

	next.cs_flags = on ? next.cs_flags | flag : next.cs_flags & ~flag;
	if (next.cs_flags != set->cs_flags)
		cfi_write(set, &next, sizeof(next));
}

static const uintptr_t *
linked_table(const struct cfi_draft *draft)
{
	const uintptr_t *table = draft->set->cs_table;

	if ((uintptr_t)table - draft->owner->start < draft->owner->size)
		return (table);
	return ((const uintptr_t *)table[LINKED_TABLE]);
}

/* Add a table's members to a list, and leave that sorted, without repeats. */
static void
merge_members(cfi_addresses_t *members, const uintptr_t *table)
{
	uint32_t distinct = 0;

	for (size_t slot = 0; slot < cfi_table_slots(table); slot++)
		if (table[slot] != 0)
			CFI_VECTOR_PUSH(members, table[slot]);
	if (members->count == 0)
		return;
	qsort(members->at, members->count, sizeof(uintptr_t),
	    cfi_compare_words);
	for (uint32_t i = 0; i < members->count; i++)
		if (distinct == 0 ||
		    members->at[i] != members->at[distinct - 1])
			members->at[distinct++] = members->at[i];
	members->count = distinct;
}

/*
 * Start to make a set hold its linked members and the given ones.  Returns
 * false if it does already.  Otherwise the draft has room for them all, and the
 * list is left with those that the caller must still add.
 */
bool
cfi_draft_open(struct cfi_draft *draft, cfi_addresses_t *members)
{
	const uintptr_t *old = draft->set->cs_table;
	const uintptr_t *linked = linked_table(draft);
	size_t slots = cfi_table_slots(old), kept = 0, dropped = 0;
	uint32_t missing = 0;
	uintptr_t *words;
	bool *placed, grows;

	if (members->count == 0 && old == linked)
		return (false);
	merge_members(members, linked);
	grows = members->count > cfi_table_capacity(old);
	if (grows)
		slots = cfi_table_slots_for(members->count);
	words = cfi_flow_alloc((HEADER_WORDS + slots) * sizeof(uintptr_t));
	draft->table = cfi_table_init(words + 1, slots);
	draft->table[LINKED_TABLE] = (uintptr_t)linked;

	placed = cfi_flow_alloc(members->count * sizeof(bool));
	for (size_t slot = 0; slot < cfi_table_slots(old); slot++) {
		const uintptr_t *found = NULL;

		if (old[slot] == 0)
			continue;
		if (members->count > 0)
			found = bsearch(&old[slot], members->at, members->count,
			    sizeof(uintptr_t), cfi_compare_words);
		if (found == NULL) {
			dropped++;
			continue;
		}
		kept++;
		if (!grows) {
			draft->table[slot] = old[slot];
			placed[found - members->at] = true;
		}
	}
	for (uint32_t i = 0; i < members->count; i++)
		if (!placed[i])
			members->at[missing++] = members->at[i];
	cfi_flow_free(placed);

	if (dropped == 0 && missing == (grows ? kept : 0)) {
		cfi_flow_free(words);
		return (false);
	}
	members->count = missing;
	return (true);
}

/* As the thunks and __cfi_miss have it. */
static uint32_t
index_of(const struct cfi_set *set, uintptr_t function)
{
	if (set == &cfi_pool)
		return ((uint32_t)function >> 1);
	return (*(const uint32_t *)(function + CFI_INDEX_OFFSET));
}

/*
 * Add functions whose indexes are settled, and empty the list.  Those with a
 * free home go first, so that one collision does not displace a second member.
 */
void
cfi_draft_add(struct cfi_draft *draft, cfi_addresses_t *members)
{
	uintptr_t *table = draft->table;
	uint32_t displaced = 0;

	for (uint32_t i = 0; i < members->count; i++) {
		uintptr_t member = members->at[i];
		size_t home = cfi_table_home(table,
		    index_of(draft->set, member));

		if (table[home] == 0)
			table[home] = member;
		else
			members->at[displaced++] = member;
	}
	for (uint32_t i = 0; i < displaced; i++)
		table[cfi_table_place(table,
		    index_of(draft->set, members->at[i]))] = members->at[i];
	members->count = 0;
}

void
cfi_draft_publish(struct cfi_draft *draft)
{
	const struct cfi_set *set = draft->set;
	uintptr_t *words = draft->table - HEADER_WORDS;
	size_t size = (HEADER_WORDS + cfi_table_slots(draft->table)) *
	    sizeof(uintptr_t);
	struct cfi_set next = *set;

	next.cs_mask = cfi_table_mask(draft->table);
	if (set->cs_table == linked_table(draft) ||
	    next.cs_mask != set->cs_mask)
		next.cs_table = (const uintptr_t *)
				    cfi_arena_alloc(&draft->owner->arena,
					size) +
		    HEADER_WORDS;

	/*
	 * cfi_write() stores in ascending order and amd64 keeps that order,
	 * which pairs with the thunk's loads of the mask, the table and the
	 * slot.
	 */
	cfi_write(next.cs_table - HEADER_WORDS, words, size);
	cfi_write(set, &next, sizeof(next));
	cfi_flow_free(words);
}
