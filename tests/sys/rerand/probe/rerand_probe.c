/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The requests of rerand_probe.h.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kthread.h>
#include <sys/proc.h>
#include <sys/sched.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_map.h>
#include <vm/vm_page.h>

#include <machine/md_var.h>

#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

#include "../request.h"
#include "rerand_probe.h"

/* An emulator is slow to flush its TLB, so this many moves share that. */
#define BATCH 256

/* The page daemon may find a few pages between the last taken and the move. */
#define STARVE_TRIES 100

int rerand_probe_zero;

static u_int threads;
static volatile bool unloading;

/* Returns the new address, or 0 if the module did not move. */
static uint64_t
move(void)
{
	struct rerand_module *rm;
	uint64_t moves;

	TAILQ_FOREACH (rm, &rerand_modules, rm_link) {
		if (strcmp(rm->rm_status.rs_name, "rerand_test") == 0)
			break;
	}
	if (rm == NULL)
		return (0);
	moves = rm->rm_status.rs_moves;
	rerand_move(rm, sbinuptime());
	rerand_reap(rm);
	rerand_stacks_tend(rm->rm_moved, true);
	if (rm->rm_status.rs_moves == moves)
		return (0);
	return (rm->rm_start +
	    *rerand_displacement(rm,
		rerand_refs_current(rm->rm_image->ri_refs)));
}

HANDLER(rerand_probe, sample)
{
	uint64_t *addresses, count;
	size_t batch;
	int error;

	if ((error = take_argument(req, &count, sizeof(count))) != 0)
		return (error);
	if (count > RERAND_PROBE_SAMPLE_MAX)
		return (EINVAL);
	addresses = mallocarray(BATCH, sizeof(*addresses), M_TEMP, M_WAITOK);
	for (; error == 0 && count > 0; count -= batch) {
		batch = MIN(count, BATCH);
		sx_xlock(&rerand_lock);
		for (size_t i = 0; i < batch; i++)
			addresses[i] = move();
		rerand_space_flush();
		sx_xunlock(&rerand_lock);
		error = SYSCTL_OUT(req, addresses, batch * sizeof(*addresses));
	}
	zfree(addresses, M_TEMP);
	return (error);
}

REQUEST(rerand_probe, starve)
{
	struct spglist taken = SLIST_HEAD_INITIALIZER(taken);
	uint64_t address;
	vm_page_t m;
	int tries = 0;

	/* Each CPU has a cache of free pages. */
	sx_xlock(&rerand_lock);
	sched_pin();
	do {
		while ((m = vm_page_alloc_noobj(VM_ALLOC_NORMAL)) != NULL)
			SLIST_INSERT_HEAD(&taken, m, plinks.s.ss);
		address = move();
	} while (address != 0 && ++tries < STARVE_TRIES);
	sched_unpin();
	vm_page_free_pages_toq(&taken, false);
	rerand_space_flush();
	sx_xunlock(&rerand_lock);
	return (address);
}

REQUEST(rerand_probe, user_entry)
{
	pmap_t pmap = vmspace_pmap(curproc->p_vmspace);
	const uint64_t *top;

	top = pmap->pm_pmltopu != NULL ? pmap->pm_pmltopu : pmap->pm_pmltop;
	return (top[(argument >> (la57 ? PML5SHIFT : PML4SHIFT)) % NPTEPG]);
}

static void
idle_inside(void *arg __unused)
{
	while (!unloading)
		pause("rrprobe", hz / 10);
	atomic_subtract_int(&threads, 1);
	kthread_exit();
}

REQUEST(rerand_probe, thread)
{
	int error;

	error = kthread_add(idle_inside, NULL, NULL, NULL, 0, 0, "rrprobe");
	if (error == 0)
		atomic_add_int(&threads, 1);
	return (error);
}

REQUEST(rerand_probe, pages)
{
	return (rerand_space_counts.rc_tables);
}

REQUEST(rerand_probe, shootdowns)
{
	return (rerand_space_counts.rc_shootdowns);
}

/* Stacks of an unusual size are freed at once, where others are cached. */
REQUEST(rerand_probe, freed_stack)
{
	struct thread *td = malloc(sizeof(*td), M_TEMP, M_WAITOK | M_ZERO);
	volatile uint64_t *word;

	while (!vm_thread_new(td, kstack_pages + 1))
		pause("rrprobe", 1);
	word = (uint64_t *)PHYS_TO_DMAP(vtophys(td->td_kstack + PAGE_SIZE / 2));
	*word = argument;
	vm_thread_dispose(td);
	argument = *word;
	free(td, M_TEMP);
	return (argument);
}

static void
end_threads(void)
{
	unloading = true;
	while (atomic_load_int(&threads) != 0)
		pause("rrprobe", hz / 10);
}

TEST_MODULE(rerand_probe, end_threads());
