/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The life of a mapping: made, current, retired, and unmapped once idle.
 *
 *	linker's mapping	text   tables   fixed GOT   local GOT
 *				 |       |        |
 *	physical pages		[ ]     [ ]      [ ]        [ ]   [ ]
 *				 |       |        |          |     |
 *	slot 0, retired		 +-------+--------+----------+     |
 *	slot 1, current		 +-------+--------+----------------+
 *
 * Only the slots' mappings of the text are executable.  None of these pages is
 * writable at any address; cfi_write() is the one way to change them.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bitset.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>

#include <security/cfi/cfi.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

/* How many entries of a local GOT are staged on the stack for one write. */
#define GOT_BATCH 64

static const struct rerand_extent *
part(const struct rerand_module *rm, enum rerand_part which)
{
	return (&rm->rm_image->ri_parts[which]);
}

static bool
is_free(const struct rerand_module *rm, u_int slot)
{
	return (rm->rm_image->ri_displacement[slot] == 0);
}

static void
set_displacement(struct rerand_module *rm, u_int slot, uintptr_t displacement)
{
	cfi_write(&rm->rm_image->ri_displacement[slot], &displacement,
	    sizeof(displacement));
}

static void
local_got_free(uintptr_t *got, vm_size_t size)
{
	/* Pages that stay read-only in the direct map must not be reused. */
	if (cfi_protect((vm_offset_t)got, size, VM_PROT_RW) == 0)
		kmem_free(got, size);
}

/* A slot keeps its pages, since protecting them costs more than a move. */
static uintptr_t *
local_got_alloc(vm_size_t size, int wait)
{
	uintptr_t *got;

	got = kmem_malloc(size, wait | M_ZERO);
	if (got != NULL &&
	    cfi_protect((vm_offset_t)got, size, VM_PROT_READ) != 0) {
		local_got_free(got, size);
		return (NULL);
	}
	return (got);
}

static void
local_got_fill(const struct rerand_module *rm, uintptr_t *got,
    uintptr_t displacement)
{
	uintptr_t batch[GOT_BATCH];
	const uintptr_t *linked;
	u_int count, done, i;

	linked = (const uintptr_t *)part(rm, RERAND_LOCAL_GOT)->re_start;
	for (done = 0; done < rm->rm_image->ri_nlocal; done += count) {
		count = MIN(rm->rm_image->ri_nlocal - done, GOT_BATCH);
		for (i = 0; i < count; i++)
			batch[i] = linked[done + i] + displacement;
		cfi_write(&got[done], batch, count * sizeof(*batch));
	}
	explicit_bzero(batch, sizeof(batch));
}

/* Fills a free slot with a mapping at a new address, and sends calls there. */
int
rerand_mapping_create(struct rerand_module *rm, u_int slot, int wait)
{
	vm_offset_t got, start;
	vm_size_t got_size, offset, shared, text;
	bool seeded;

	sx_assert(&rerand_lock, SA_XLOCKED);
	text = part(rm, RERAND_TEXT)->re_size;
	got_size = part(rm, RERAND_LOCAL_GOT)->re_size;
	shared = rm->rm_size - got_size;

	if (rm->rm_local_got[slot] == NULL)
		rm->rm_local_got[slot] = local_got_alloc(got_size, wait);
	got = (vm_offset_t)rm->rm_local_got[slot];
	if (got == 0)
		return (ENOMEM);
	seeded = rerand_space_is_seeded();
	start = rerand_space_pick(rm->rm_size);
	if (start == 0)
		return (ENOMEM);
	rm->rm_guessable = !seeded;

	local_got_fill(rm, rm->rm_local_got[slot], start - rm->rm_start);
	for (offset = 0; offset < shared; offset += PAGE_SIZE)
		rerand_space_map(start + offset, rm->rm_frames[atop(offset)],
		    offset < text);
	for (offset = 0; offset < got_size; offset += PAGE_SIZE)
		rerand_space_map(start + shared + offset,
		    pmap_kextract(got + offset), false);
	set_displacement(rm, slot, start - rm->rm_start);
	rerand_refs_switch(rm->rm_image->ri_refs, slot);
	return (0);
}

static void
mapping_destroy(struct rerand_module *rm, u_int slot)
{
	vm_offset_t start;

	start = rm->rm_start + rm->rm_image->ri_displacement[slot];
	set_displacement(rm, slot, 0);
	rerand_space_unmap(start, rm->rm_size);
}

/* For unloading: takes no notice of calls that never returned. */
void
rerand_mapping_destroy_all(struct rerand_module *rm)
{
	u_int slot;

	for (slot = 0; slot < RERAND_SLOTS; slot++) {
		if (!is_free(rm, slot))
			mapping_destroy(rm, slot);
		if (rm->rm_local_got[slot] != NULL)
			local_got_free(rm->rm_local_got[slot],
			    part(rm, RERAND_LOCAL_GOT)->re_size);
	}
}

/* Without a free slot or memory, the module stays put and that is counted. */
void
rerand_move(struct rerand_module *rm)
{
	u_int old, slot;

	old = rerand_refs_current(rm->rm_image->ri_refs);
	for (slot = 0; slot < RERAND_SLOTS && !is_free(rm, slot); slot++)
		continue;
	if (slot == RERAND_SLOTS ||
	    rerand_mapping_create(rm, slot, M_NOWAIT) != 0) {
		rm->rm_status.rs_skipped++;
		return;
	}
	BIT_SET(RERAND_SLOTS, old, &rm->rm_retired);
	rm->rm_status.rs_moves++;
	rm->rm_status.rs_retired++;
}

/* Unmaps each retired mapping that its last call has left. */
void
rerand_reap(struct rerand_module *rm)
{
	u_int slot;

	BIT_FOREACH_ISSET(RERAND_SLOTS, slot, &rm->rm_retired)
	{
		if (!rerand_refs_idle(rm->rm_image->ri_refs, slot))
			continue;
		mapping_destroy(rm, slot);
		BIT_CLR(RERAND_SLOTS, slot, &rm->rm_retired);
		rm->rm_status.rs_freed++;
	}
}
