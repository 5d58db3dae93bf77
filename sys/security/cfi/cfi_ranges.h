/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A quick search of records that begin with an id and are sorted by it.  Ids
 * are hashes, so the top bits of one say about where its record is.
 */

#ifndef _SECURITY_CFI_CFI_RANGES_H_
#define _SECURITY_CFI_CFI_RANGES_H_

#include "cfi_flow.h"

struct cfi_ranges {
	uint32_t *first; /* for each value of those bits, and one more */
	unsigned shift;
};

static inline uint64_t
cfi_record_id(const void *records, size_t size, uint32_t place)
{
	return (*(const uint64_t *)((const char *)records + place * size));
}

/* The caller frees first. */
static inline struct cfi_ranges
cfi_ranges_make(const void *records, size_t size, uint32_t count)
{
	struct cfi_ranges ranges = { NULL, 63 };
	uint32_t last = 2;

	for (; last < count / 4; last *= 2)
		ranges.shift--;
	ranges.first = cfi_flow_alloc((last + 1) * sizeof(*ranges.first));
	for (uint32_t i = 0; i < count; i++)
		ranges.first[(cfi_record_id(records, size, i) >> ranges.shift) +
		    1]++;
	for (uint32_t i = 0; i < last; i++)
		ranges.first[i + 1] += ranges.first[i];
	return (ranges);
}

/* The place of the first record whose id is no less, or else their count. */
static inline uint32_t
cfi_ranges_seek(const struct cfi_ranges *ranges, const void *records,
    size_t size, uint64_t id)
{
	uint32_t low = ranges->first[id >> ranges->shift];
	uint32_t high = ranges->first[(id >> ranges->shift) + 1];

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (cfi_record_id(records, size, middle) < id)
			low = middle + 1;
		else
			high = middle;
	}
	return (low);
}

#endif /* !_SECURITY_CFI_CFI_RANGES_H_ */
