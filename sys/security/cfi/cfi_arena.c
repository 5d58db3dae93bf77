/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Memory for the tables that are made at run time, and for making them.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/malloc.h>

#include <vm/vm.h>
#include <vm/vm_extern.h>

#include "cfi_internal.h"

#define CHUNK_SIZE (4 * PAGE_SIZE)

struct cfi_chunk {
	const struct cfi_chunk *older;
	size_t size;
};

static MALLOC_DEFINE(M_CFI, "cfi", "Scratch space for CFI table updates");

static u_long table_bytes;
SYSCTL_ULONG(_security_cfi, OID_AUTO, table_bytes, CTLFLAG_RD, &table_bytes, 0,
    "Memory that holds the tables made at run time");

static const struct cfi_chunk *
new_chunk(const struct cfi_chunk *older, size_t payload)
{
	size_t size = roundup2(sizeof(struct cfi_chunk) + payload, CHUNK_SIZE);
	struct cfi_chunk *chunk = kmem_malloc(size, M_WAITOK | M_ZERO);

	chunk->older = older;
	chunk->size = size;
	cfi_protect_mapped((vm_offset_t)chunk, (vm_offset_t)chunk + size,
	    VM_PROT_READ);
	table_bytes += size;
	return (chunk);
}

const void *
cfi_arena_alloc(const struct cfi_arena *arena, size_t size)
{
	struct cfi_arena next = *arena;

	size = roundup2(size, sizeof(uintptr_t));
	if (next.newest == NULL || next.used + size > next.newest->size) {
		next.newest = new_chunk(next.newest, size);
		next.used = sizeof(struct cfi_chunk);
	}
	next.used += size;
	cfi_write(arena, &next, sizeof(next));
	return ((const char *)next.newest + next.used - size);
}

void
cfi_arena_free(struct cfi_arena arena)
{
	while (arena.newest != NULL) {
		vm_offset_t start = (vm_offset_t)arena.newest;
		size_t size = arena.newest->size;

		arena.newest = arena.newest->older;
		cfi_protect_mapped(start, start + size, VM_PROT_RW);
		kmem_free((void *)start, size);
		table_bytes -= size;
	}
}

void *
cfi_flow_alloc(size_t size)
{
	return (malloc(size, M_CFI, M_WAITOK | M_ZERO));
}

void
cfi_flow_free(void *memory)
{
	free(memory, M_CFI);
}
