/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Plays a guest's kernel, with the real writer, in memory that the caller has.
 */

#ifndef _TESTS_KRUISERD_KERNEL_H_
#define _TESTS_KRUISERD_KERNEL_H_

#include <err.h>
#include <string.h>

#include <security/kruiser/kruiser_array.h>

#include "physmem.h"

#define REQUIRE(condition)       \
	((condition) ? (void)0 : \
		       errx(1, "%s:%d: %s", __FILE__, __LINE__, #condition))

#define DIRECT_MAP    0xfffff80000000000
#define CLOCK_ADDRESS 0x100

struct kernel {
	struct memory memory;
	struct kruiser_array array;
};

/* As splitmix64 does. */
static inline uint64_t
next_random(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31);
}

static inline struct kruiser_key
key_from(uint64_t seed)
{
	struct kruiser_key key;

	key.kk_word[0] = next_random(&seed);
	key.kk_word[1] = next_random(&seed);
	return (key);
}

/* The first low bytes are at address 0, and the others at high. */
static inline struct memory
split_memory(char *bytes, uint64_t size, uint64_t low, uint64_t high)
{
	return (
	    (struct memory){ { size > low ? 2 : 1,
				 { { 0, low, 0 }, { high, size - low, low } } },
		{ bytes, bytes + low } });
}

static inline char *
kernel_page(const struct kernel *kernel, uint32_t page)
{
	return (memory_at(&kernel->memory, page * KRUISER_PAGE_SIZE,
	    KRUISER_PAGE_SIZE));
}

static inline void
kernel_boot(struct kernel *kernel, uint64_t address, uint64_t seed)
{
	uint32_t npages = layout_end(&kernel->memory.layout) /
	    KRUISER_PAGE_SIZE;
	void *region;

	region = memory_at(&kernel->memory, address,
	    kruiser_region_size(npages));
	REQUIRE(region != NULL);
	memset(region, 0, kruiser_region_size(npages));
	kernel->array = kruiser_array_at(region, npages);
	kruiser_publish(&kernel->array, address, CLOCK_ADDRESS, key_from(seed));
}

static inline void
kernel_tick(struct kernel *kernel)
{
	++*(volatile uint32_t *)(void *)(kernel_page(kernel, 0) +
	    CLOCK_ADDRESS);
}

/* Slots that end in their canary.  The first holds only the front canary. */
static inline struct kruiser_entry
slab_entry(uint32_t page, uint16_t slot, uint16_t name)
{
	const bool front = slot <= KRUISER_PAGE_SIZE / 4;

	return ((struct kruiser_entry){ .ke_object = DIRECT_MAP +
		page * KRUISER_PAGE_SIZE + front * slot,
	    .ke_size = slot - KRUISER_CANARY_SIZE,
	    .ke_stride = slot,
	    .ke_count = KRUISER_PAGE_SIZE / slot - front,
	    .ke_name = name,
	    .ke_flags = front ? KRUISER_FRONT : 0 });
}

static inline bool
kernel_add(struct kernel *kernel, uint32_t page, uint16_t slot,
    const char *zone)
{
	return (kruiser_add(&kernel->array, page, kernel_page(kernel, page),
	    slab_entry(page, slot, kruiser_intern(&kernel->array, zone))));
}

static inline bool
kernel_remove(struct kernel *kernel, uint32_t page)
{
	return (kruiser_remove(&kernel->array, page, kernel_page(kernel, page),
	    kruiser_log, &kernel->array));
}

/* Writes one NUL past an object. */
static inline void
kernel_overflow(struct kernel *kernel, uint32_t page, uint32_t index)
{
	kernel_page(kernel,
	    page)[kruiser_offset(&kernel->array.ka_entries[page], index)] = 0;
}

#endif /* !_TESTS_KRUISERD_KERNEL_H_ */
