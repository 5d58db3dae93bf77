/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A search by ranges must end where a linear one does, whether the seeded ids
 * are spread like hashes, crowded at either end, or repeated.
 */

#include <err.h>
#include <stdlib.h>

#include "security/cfi/cfi_ranges.h"

#define MOST 150

static struct record {
	uint64_t id, other;
} records[MOST];

void *
cfi_flow_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		err(1, "calloc");
	return (memory);
}

static int
compare_ids(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return ((x > y) - (x < y));
}

static void
check(const struct cfi_ranges *ranges, uint32_t count, uint64_t id)
{
	uint32_t place = 0;

	while (place < count && records[place].id < id)
		place++;
	if (cfi_ranges_seek(ranges, records, sizeof(*records), id) != place)
		errx(1, "%#lx is not at %u of %u", (unsigned long)id, place,
		    count);
}

int
main(void)
{
	srandom(1);
	for (uint32_t round = 0; round < 4 * MOST; round++) {
		uint32_t count = round / 4;
		struct cfi_ranges ranges;

		for (uint32_t i = 0; i < count; i++) {
			uint64_t n = random() % MOST;
			uint64_t ids[] = { cfi_flow_part(n, 1), n, ~n,
				n << 58 };

			records[i].id = ids[round % 4];
		}
		qsort(records, count, sizeof(*records), compare_ids);
		ranges = cfi_ranges_make(records, sizeof(*records), count);
		check(&ranges, count, 0);
		check(&ranges, count, UINT64_MAX);
		for (uint32_t i = 0; i < count; i++)
			for (int near = -1; near <= 1; near++)
				check(&ranges, count, records[i].id + near);
		free(ranges.first);
	}
	return (0);
}
