/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The addresses that modules move among.
 *
 * They are an arena of the kernel map, so its page tables exist already, are in
 * every pmap and go into minidumps, and stack walkers accept its addresses. The
 * page tables are also the only record of what is in use.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/random.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>

#include <machine/cpu.h>
#include <machine/md_var.h>

#include <security/rerand/rerand_internal.h>

/* 2^18 positions for a module of up to 64 MB, for 2 MB of page tables. */
#define ARENA_PAGES ((1UL << 18) + (1UL << 14))

/* The arena is nearly empty, so running out of tries means that it is not. */
#define PICK_TRIES 32

static vm_offset_t arena;

static u_int
positions(vm_size_t size)
{
	return (atop(size) > ARENA_PAGES ? 0 : ARENA_PAGES - atop(size) + 1);
}

static bool
is_unused(vm_offset_t start, vm_size_t size)
{
	const pt_entry_t *pte;
	size_t i;

	pte = vtopte(start);
	for (i = 0; i < atop(size); i++) {
		if (pte[i] != 0)
			return (false);
	}
	return (true);
}

/* Preloaded modules link before random(4) can even be asked. */
bool
rerand_space_is_seeded(void)
{
	return (!cold && is_random_seeded());
}

/*
 * Unseeded, arc4random(9) would block or be tainted for everyone.  A module
 * that is placed by the clock instead moves as soon as there is a seed.
 */
static u_int
draw(u_int bound)
{
	if (!rerand_space_is_seeded())
		return (get_cyclecount() % bound);
	return (arc4random_uniform(bound));
}

/* Returns a random unused address, or 0.  Map it before dropping the lock. */
vm_offset_t
rerand_space_pick(vm_size_t size)
{
	vm_offset_t start;
	int try;

	sx_assert(&rerand_lock, SA_XLOCKED);
	if (arena == 0)
		arena = kva_alloc(ptoa(ARENA_PAGES));
	if (arena == 0 || positions(size) == 0)
		return (0);
	for (try = 0; try < PICK_TRIES; try++) {
		start = arena + ptoa((vm_offset_t)draw(positions(size)));
		if (is_unused(start, size))
			return (start);
	}
	return (0);
}

/*
 * Maps a page read-only.  pmap_qenter(9) would leave it writable until a second
 * step, which costs a shootdown.  Like the rest of the kernel, the page is
 * global unless page tables are isolated.
 */
void
rerand_space_map(vm_offset_t address, vm_paddr_t frame, bool executable)
{
	pte_store(vtopte(address),
	    frame | X86_PG_V | X86_PG_A | (pti ? 0 : X86_PG_G) |
		(executable ? 0 : pg_nx));
}

void
rerand_space_unmap(vm_offset_t start, vm_size_t size)
{
	sx_assert(&rerand_lock, SA_XLOCKED);
	pmap_qremove(start, atop(size));
}

/* Whole bits of entropy in the address of a mapping that fits. */
u_int
rerand_space_entropy(vm_size_t size)
{
	return (fls(positions(size)) - 1);
}
