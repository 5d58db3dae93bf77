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
#include <sys/time.h>

#include <vm/vm.h>
#include <vm/pmap.h>

#include <security/cfi/cfi.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

/* A pass looks at this many pinned mappings, and one in this many more. */
#define LOOKS 16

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

static void
set_displacement(struct rerand_module *rm, u_int slot, uintptr_t displacement)
{
	cfi_write(rerand_displacement(rm, slot), &displacement,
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

/* Works out once what every mapping will copy.  Needs no lock. */
void
rerand_mapping_init(struct rerand_module *rm)
{
	TAILQ_INIT(&rm->rm_free);
	TAILQ_INIT(&rm->rm_retired);
	rm->rm_entries = mallocarray(atop(rm->rm_size), sizeof(*rm->rm_entries),
	    M_RERAND, M_WAITOK);
	for (int which = 0; which < RERAND_LOCAL_GOT; which++)
		set_entries(rm, which, part(rm, which)->re_start);
}

/* Fills a free slot with a mapping at a new address, and sends calls there. */
int
rerand_mapping_create(struct rerand_module *rm, int wait)
{
	struct rerand_slot *slot;
	vm_offset_t start;
	uint64_t key;
	bool seeded;

	if ((slot = rerand_slot_take(rm, wait)) == NULL)
		return (ENOMEM);
	set_entries(rm, RERAND_LOCAL_GOT, (vm_offset_t)slot->rl_local_got);

	seeded = rerand_random_is_seeded();
	start = rerand_space_map(rm->rm_entries, atop(rm->rm_size), wait);
	if (start == 0) {
		rerand_slot_put(rm, slot);
		return (ENOMEM);
	}
	key = rerand_random();
	cfi_write(slot->rl_local_got, &key, sizeof(key));

	rm->rm_guessable = !seeded;
	rerand_index(rm, start, true);
	set_displacement(rm, slot->rl_number, start - rm->rm_start);
	rerand_refs_switch(rm->rm_image->ri_refs, slot->rl_number);
	return (0);
}

static void
mapping_destroy(struct rerand_module *rm, u_int slot)
{
	vm_offset_t start = rm->rm_start + *rerand_displacement(rm, slot);

	rerand_space_unmap(start, rm->rm_size);
	set_displacement(rm, slot, 0);
	rerand_index(rm, start, false);
}

/* For unloading: takes no notice of calls that never returned. */
void
rerand_mapping_fini(struct rerand_module *rm)
{
	for (u_int slot = 0; slot < rm->rm_nslots; slot++) {
		if (*rerand_displacement(rm, slot) != 0)
			mapping_destroy(rm, slot);
	}
	rerand_space_flush();
	rerand_slots_fini(rm);
	free(rm->rm_entries, M_RERAND);
}

/* Without a free slot or memory, the module stays put and that is counted. */
void
rerand_move(struct rerand_module *rm, sbintime_t now)
{
	struct rerand_slot *old;

	old = rerand_slot(rm, rerand_refs_current(rm->rm_image->ri_refs));
	if (rerand_mapping_create(rm, M_NOWAIT) != 0) {
		rm->rm_status.rs_skipped++;
		return;
	}
	TAILQ_INSERT_HEAD(&rm->rm_retired, old, rl_link);
	rm->rm_nretired++;
	old->rl_retired = rm->rm_moved = now;
	rm->rm_status.rs_moves++;
	rm->rm_status.rs_retired++;
}

/*
 * Unmaps the retired mappings that their last calls have left.  The newest
 * comes first, and the pinned ones take turns, so that a crowd of them costs
 * little.
 */
bool
rerand_reap(struct rerand_module *rm)
{
	struct rerand_slot *slot;
	u_int before = rm->rm_nretired, looks = LOOKS + before / LOOKS;

	for (u_int unseen = before; unseen > 0 && looks > 0; unseen--) {
		slot = TAILQ_FIRST(&rm->rm_retired);
		TAILQ_REMOVE(&rm->rm_retired, slot, rl_link);
		if (!rerand_refs_idle(rm->rm_image->ri_refs, slot->rl_number)) {
			TAILQ_INSERT_TAIL(&rm->rm_retired, slot, rl_link);
			looks--;
			continue;
		}
		mapping_destroy(rm, slot->rl_number);
		rm->rm_nretired--;
		rerand_slot_put(rm, slot);
		rm->rm_status.rs_freed++;
	}
	return (rm->rm_nretired < before);
}

void
rerand_count_pinned(const struct rerand_module *rm, struct rerand_status *rs)
{
	const struct rerand_slot *slot;
	sbintime_t now, oldest;

	sx_assert(&rerand_lock, SA_LOCKED);
	oldest = now = sbinuptime();
	rs->rs_pinned = 0;
	TAILQ_FOREACH (slot, &rm->rm_retired, rl_link) {
		if (rerand_refs_idle(rm->rm_image->ri_refs, slot->rl_number))
			continue;
		rs->rs_pinned++;
		oldest = MIN(oldest, slot->rl_retired);
	}
	rs->rs_pinned_ms = sbttoms(now - oldest);
}
