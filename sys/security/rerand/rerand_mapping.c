/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The life of a mapping: made, current, retired, and unmapped once idle.
 *
 *	beside the fixed part	text  constants  fixed GOT  variables  local GOT
 *				 |       |          |          |
 *	physical pages		[ ]     [ ]        [ ]        [ ]      [ ]  [ ]
 *				 |       |          |          |        |    |
 *	slot 0, retired		 +-------+----------+----------+--------+    |
 *	slot 1, current		 +-------+----------+----------+-------------+
 *
 * Only in the slots' mappings is the text executable, or are the variables
 * writable.  cfi_write() is the one way to change the other pages.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bitset.h>
#include <sys/time.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>

#include <security/cfi/cfi.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

/*
 * The first slots keep their local GOTs, since protecting one costs more than a
 * move.  One more is kept for each retired slot, as moves then use later ones.
 */
#define KEPT_SLOTS 8

static const vm_prot_t part_protection[RERAND_PARTS] = {
	[RERAND_TEXT] = VM_PROT_READ | VM_PROT_EXECUTE,
	[RERAND_RODATA] = VM_PROT_READ,
	[RERAND_FIXED_GOT] = VM_PROT_READ,
	[RERAND_DATA] = VM_PROT_RW,
	[RERAND_LOCAL_GOT] = VM_PROT_READ,
};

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

/* Has the next mapping take a part's pages from the given address. */
static void
set_entries(struct rerand_module *rm, enum rerand_part which, vm_offset_t from)
{
	pt_entry_t *entries;

	entries =
	    &rm->rm_entries[atop(part(rm, which)->re_start - rm->rm_start)];
	for (size_t i = 0; i < atop(part(rm, which)->re_size); i++)
		entries[i] = rerand_space_entry(vtophys(from + ptoa(i)),
		    part_protection[which]);
}

static void
local_got_free(struct rerand_module *rm, u_int slot)
{
	vm_size_t size = part(rm, RERAND_LOCAL_GOT)->re_size;
	void *got = rm->rm_slots[slot].rl_local_got;

	/* Pages that stay read-only in the direct map must not be reused. */
	if (got != NULL && cfi_protect((vm_offset_t)got, size, VM_PROT_RW) == 0)
		kmem_free(got, size);
	rm->rm_slots[slot].rl_local_got = NULL;
}

static void
local_got_alloc(struct rerand_module *rm, u_int slot, int wait)
{
	vm_size_t size = part(rm, RERAND_LOCAL_GOT)->re_size;
	vm_offset_t got;

	rm->rm_slots[slot].rl_local_got = kmem_malloc(size, wait | M_ZERO);
	got = (vm_offset_t)rm->rm_slots[slot].rl_local_got;
	if (got != 0 &&
	    (wait == M_WAITOK ? cfi_protect(got, size, VM_PROT_READ) :
				pmap_change_prot(got, size, VM_PROT_READ)) != 0)
		local_got_free(rm, slot);
}

/* Works out once what every mapping will copy.  Needs no lock. */
void
rerand_mapping_init(struct rerand_module *rm)
{
	rm->rm_slots = mallocarray(RERAND_SLOTS, sizeof(*rm->rm_slots),
	    M_RERAND, M_WAITOK | M_ZERO);
	rm->rm_entries = mallocarray(atop(rm->rm_size), sizeof(*rm->rm_entries),
	    M_RERAND, M_WAITOK);
	for (int which = 0; which < RERAND_LOCAL_GOT; which++)
		set_entries(rm, which, part(rm, which)->re_start);
}

/* Fills a free slot with a mapping at a new address, and sends calls there. */
int
rerand_mapping_create(struct rerand_module *rm, u_int slot, int wait)
{
	vm_offset_t start;
	uint64_t key;
	void *got;
	bool seeded;

	sx_assert(&rerand_lock, SA_XLOCKED);
	if (rm->rm_slots[slot].rl_local_got == NULL)
		local_got_alloc(rm, slot, wait);
	got = rm->rm_slots[slot].rl_local_got;
	if (got == NULL)
		return (ENOMEM);
	set_entries(rm, RERAND_LOCAL_GOT, (vm_offset_t)got);

	seeded = rerand_random_is_seeded();
	start = rerand_space_map(rm->rm_entries, atop(rm->rm_size), wait);
	if (start == 0)
		return (ENOMEM);
	key = rerand_random();
	cfi_write(got, &key, sizeof(key));

	rm->rm_guessable = !seeded;
	rm->rm_nslots = MAX(rm->rm_nslots, slot + 1);
	rerand_index(rm, start, true);
	set_displacement(rm, slot, start - rm->rm_start);
	rerand_refs_switch(rm->rm_image->ri_refs, slot);
	return (0);
}

static void
mapping_destroy(struct rerand_module *rm, u_int slot)
{
	vm_offset_t start = rm->rm_start + rm->rm_image->ri_displacement[slot];

	rerand_space_unmap(start, rm->rm_size);
	set_displacement(rm, slot, 0);
	rerand_index(rm, start, false);
	if (slot >= KEPT_SLOTS + BIT_COUNT(RERAND_SLOTS, &rm->rm_retired))
		local_got_free(rm, slot);
}

/* For unloading: takes no notice of calls that never returned. */
void
rerand_mapping_fini(struct rerand_module *rm)
{
	for (u_int slot = 0; slot < RERAND_SLOTS; slot++) {
		if (!is_free(rm, slot))
			mapping_destroy(rm, slot);
		local_got_free(rm, slot);
	}
	rerand_space_flush();
	free(rm->rm_entries, M_RERAND);
	free(rm->rm_slots, M_RERAND);
}

/* Without a free slot or memory, the module stays put and that is counted. */
void
rerand_move(struct rerand_module *rm, sbintime_t now)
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
	rm->rm_slots[old].rl_retired = rm->rm_moved = now;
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

void
rerand_count_pinned(const struct rerand_module *rm, struct rerand_status *rs)
{
	sbintime_t now, oldest;
	u_int slot;

	sx_assert(&rerand_lock, SA_LOCKED);
	oldest = now = sbinuptime();
	rs->rs_pinned = 0;
	BIT_FOREACH_ISSET(RERAND_SLOTS, slot, &rm->rm_retired)
	{
		if (rerand_refs_idle(rm->rm_image->ri_refs, slot))
			continue;
		rs->rs_pinned++;
		oldest = MIN(oldest, rm->rm_slots[slot].rl_retired);
	}
	rs->rs_pinned_ms = sbttoms(now - oldest);
}
