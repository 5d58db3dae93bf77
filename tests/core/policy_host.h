/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's table updates, with the host's memory in place of sealed pages.
 * The file that includes this defines cfi_image, and sets pool.
 */

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CFI_SEALED volatile
static void cfi_write(const volatile void *dst, const void *src, size_t len);

/* The real one is in read-only memory, and in the kernel. */
#include "security/cfi/cfi_door.h"
static const struct cfi_set *pool;
#define cfi_pool (*pool)

#include "security/cfi/cfi_door.c"
#include "security/cfi/cfi_flow.c"
#include "security/cfi/cfi_policy.c"
#include "security/cfi/cfi_set.c"
#include "security/cfi/cfi_table.c"

struct cfi_chunk {
	const struct cfi_chunk *older;
	size_t size;
};

static size_t arena_bytes;

void *
cfi_flow_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		err(1, "calloc");
	return (memory);
}

void
cfi_flow_free(void *memory)
{
	free(memory);
}

static void
cfi_write(const volatile void *dst, const void *src, size_t len)
{
	if (len == sizeof(uint32_t)) {
		memcpy((void *)dst, src, len);
		return;
	}
	for (size_t i = 0; i < len / sizeof(uint64_t); i++) {
		uint64_t word;

		memcpy(&word, (const uint64_t *)src + i, sizeof(word));
		__atomic_store_n((uint64_t *)dst + i, word, __ATOMIC_RELEASE);
	}
}

/* One allocation each, so that a sanitizer sees a read beyond any table. */
const void *
cfi_arena_alloc(const struct cfi_arena *arena, size_t size)
{
	struct cfi_chunk *chunk = cfi_flow_alloc(sizeof(*chunk) + size);

	*chunk = (struct cfi_chunk){ arena->newest, size };
	((struct cfi_arena *)arena)->newest = chunk;
	arena_bytes += size;
	return (chunk + 1);
}

void
cfi_arena_free(struct cfi_arena arena)
{
	while (arena.newest != NULL) {
		const struct cfi_chunk *chunk = arena.newest;

		arena.newest = chunk->older;
		arena_bytes -= chunk->size;
		free((void *)chunk);
	}
}
