/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A guest's physical memory: where its pieces are in a file, and in the
 * scanner.
 */

#ifndef _KRUISERD_PHYSMEM_H_
#define _KRUISERD_PHYSMEM_H_

#include <stddef.h>
#include <stdint.h>

#define MAX_SEGMENTS 16
#define MAX_ADDRESS  (1ULL << 40)

/* In ascending order of address, and in whole pages. */
struct layout {
	size_t nsegments;
	struct segment {
		uint64_t address;
		uint64_t size;
		uint64_t offset;
	} segments[MAX_SEGMENTS];
};

struct memory {
	struct layout layout;
	char *mappings[MAX_SEGMENTS];
};

static inline uint64_t
layout_end(const struct layout *layout)
{
	const struct segment *last = &layout->segments[layout->nsegments - 1];

	return (last->address + last->size);
}

/* The only way from a guest's address to a pointer.  NULL if it is not RAM. */
static inline void *
memory_at(const struct memory *memory, uint64_t address, uint64_t size)
{
	const struct segment *segment;
	uint64_t offset;

	for (size_t i = 0; i < memory->layout.nsegments; i++) {
		segment = &memory->layout.segments[i];
		offset = address - segment->address;
		if (offset < segment->size && size <= segment->size - offset)
			return (memory->mappings[i] + offset);
	}
	return (NULL);
}

#endif /* !_KRUISERD_PHYSMEM_H_ */
