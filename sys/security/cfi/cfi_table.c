/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Table sizes, member placement and the choice of indexes.  Freestanding.
 */

#include "cfi_table.h"

/* Members that a module can add to any table without replacing it. */
#define SPARE_MEMBERS 2

/* An index lies in executable memory, so its top byte stays zero. */
#define INDEX_SLOTS (1u << 21)

/* Bounds the search for a function that collides somewhere at every index. */
#define MAX_CANDIDATES 4096

size_t
cfi_table_slots_for(size_t members)
{
	size_t slots = 1;

	while (slots / 2 < members + SPARE_MEMBERS)
		slots *= 2;
	return (slots);
}

size_t
cfi_table_place(const uintptr_t *table, uint32_t index)
{
	size_t slot = cfi_table_home(table, index);

	while (table[slot] != 0)
		slot = (slot + 1) % cfi_table_slots(table);
	return (slot);
}

/*
 * The search starts from the id, a hash, and not from 0.  That keeps it short,
 * and spreads the bits which today's masks ignore but a larger table will use.
 */
uint32_t
cfi_table_choose_index(uint64_t id, const uintptr_t *const *tables,
    size_t count)
{
	size_t candidates = 1, fewest = count + 1;
	uint32_t best = 0;

	/* Homes repeat with the period of the largest table. */
	for (size_t i = 0; i < count; i++)
		if (candidates < cfi_table_slots(tables[i]))
			candidates = cfi_table_slots(tables[i]);
	if (candidates > MAX_CANDIDATES)
		candidates = MAX_CANDIDATES;

	for (size_t n = 0; n < candidates && fewest > 0; n++) {
		uint32_t index = ((id >> CFI_CLASS_BITS) + n) % INDEX_SLOTS *
		    sizeof(uintptr_t);
		size_t taken = 0;

		for (size_t i = 0; i < count && taken < fewest; i++)
			taken += tables[i][cfi_table_home(tables[i], index)] !=
			    0;
		if (taken < fewest) {
			fewest = taken;
			best = index;
		}
	}
	return (best);
}
