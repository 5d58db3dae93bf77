/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The sysctls of rerand_probe.h.  They give away addresses, so only root may
 * use them, and the module is for tests alone.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/module.h>
#include <sys/proc.h>
#include <sys/sched.h>
#include <sys/sysctl.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_map.h>
#include <vm/vm_page.h>

#include <machine/md_var.h>

#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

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
	    rm->rm_image
		->ri_displacement[rerand_refs_current(rm->rm_image->ri_refs)]);
}

static int
sample(struct sysctl_req *req, uint64_t count)
{
	uint64_t *addresses;
	size_t batch;
	int error = 0;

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

static uint64_t
starve(void)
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

static uint64_t
user_entry(uint64_t address)
{
	pmap_t pmap = vmspace_pmap(curproc->p_vmspace);
	const uint64_t *top;

	top = pmap->pm_pmltopu != NULL ? pmap->pm_pmltopu : pmap->pm_pmltop;
	return (top[(address >> (la57 ? PML5SHIFT : PML4SHIFT)) % NPTEPG]);
}

static void
idle_inside(void *arg __unused)
{
	while (!unloading)
		pause("rrprobe", hz / 10);
	atomic_subtract_int(&threads, 1);
	kthread_exit();
}

static int
start_thread(void)
{
	int error;

	error = kthread_add(idle_inside, NULL, NULL, NULL, 0, 0, "rrprobe");
	if (error == 0)
		atomic_add_int(&threads, 1);
	return (error);
}

enum {
	SAMPLE,
	STARVE,
	PAGES,
	SHOOTDOWNS,
	THREAD,
	USER_ENTRY
};

/* Insisting on a new value makes sysctl(9) check for root. */
static int
sysctl_request(SYSCTL_HANDLER_ARGS)
{
	uint64_t value;
	int error;

	if (req->newptr == NULL)
		return (EINVAL);
	error = SYSCTL_IN(req, &value, sizeof(value));
	if (error != 0)
		return (error);
	switch (arg2) {
	case SAMPLE:
		return (sample(req, value));
	case STARVE:
		value = starve();
		break;
	case PAGES:
		value = rerand_space_counts.rc_tables;
		break;
	case SHOOTDOWNS:
		value = rerand_space_counts.rc_shootdowns;
		break;
	case THREAD:
		value = start_thread();
		break;
	default:
		value = user_entry(value);
		break;
	}
	return (SYSCTL_OUT(req, &value, sizeof(value)));
}

static SYSCTL_NODE(_debug, OID_AUTO, rerand_probe, CTLFLAG_RD | CTLFLAG_MPSAFE,
    NULL, "Tests of the space that modules move in");

#define REQUEST(name, number)                                               \
	SYSCTL_PROC(_debug_rerand_probe, OID_AUTO, name,                    \
	    CTLTYPE_U64 | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, \
	    number, sysctl_request, "QU", "See rerand_probe.h")

REQUEST(sample, SAMPLE);
REQUEST(starve, STARVE);
REQUEST(pages, PAGES);
REQUEST(shootdowns, SHOOTDOWNS);
REQUEST(thread, THREAD);
REQUEST(user_entry, USER_ENTRY);

static int
handle_event(module_t module __unused, int event, void *arg __unused)
{
	unloading = event == MOD_UNLOAD;
	while (unloading && atomic_load_int(&threads) != 0)
		pause("rrprobe", hz / 10);
	return (event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP);
}

static moduledata_t probe_module = { "rerand_probe", handle_event, NULL };
DECLARE_MODULE(rerand_probe, probe_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
MODULE_VERSION(rerand_probe, 1);
