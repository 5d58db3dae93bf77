/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Keeps the counts of rerand_refs.h where wrappers reach them, from %gs.
 *
 * A wrapper takes its slot from bits of its counter's offset:
 * RERAND_TABLE_MASK. Alignment sees to the low ones.  For the bank's, the
 * per-CPU pages are mapped again, at the right place in a window of the
 * kernel's addresses.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/counter.h>
#include <sys/kernel.h>
#include <sys/pcpu.h>
#include <sys/smp.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/uma.h>
#include <vm/vm_extern.h>

#include <security/cfi/cfi.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

CTASSERT(RERAND_CPU_STRIDE == UMA_PCPU_ALLOC_SIZE);

#define WINDOW_ALIGNMENT ptoa((vm_size_t)RERAND_BANKS)
#define WINDOW_SIZE	 (WINDOW_ALIGNMENT + ptoa(mp_maxid))

static uma_zone_t counts_zone;

static void
rerand_refs_init(void *arg __unused)
{
	counts_zone = uma_zcreate("rerand counts", sizeof(struct rerand_counts),
	    NULL, NULL, NULL, NULL, offsetof(struct rerand_counts, rn_left) - 1,
	    UMA_ZONE_PCPU);
}
SYSINIT(rerand_refs, SI_SUB_COUNTER, SI_ORDER_ANY, rerand_refs_init, NULL);

void
rerand_refs_create(const struct rerand_image *image)
{
	struct rerand_refs *refs;

	refs = malloc(sizeof(*refs), M_RERAND, M_WAITOK | M_ZERO);
	refs->rr_ncpus = mp_maxid + 1;
	refs->rr_image = image;
	cfi_write(&image->ri_refs, &refs, sizeof(refs));
}

bool
rerand_refs_grow(struct rerand_refs *refs, int wait)
{
	vm_offset_t first, window;
	u_int bank = refs->rr_nbanks;
	char *item;

	if ((item = uma_zalloc_pcpu(counts_zone, wait | M_ZERO)) == NULL)
		return (false);
	if ((window = kva_alloc_aligned(WINDOW_SIZE, WINDOW_ALIGNMENT)) == 0) {
		uma_zfree_pcpu(counts_zone, item);
		return (false);
	}
	first = window + ((vm_offset_t)__pcpu + ptoa(bank)) % WINDOW_ALIGNMENT;
	for (u_int cpu = 0; cpu < refs->rr_ncpus; cpu++)
		pmap_kenter(first + ptoa(cpu),
		    trunc_page(vtophys(zpcpu_get_cpu(item, cpu))));
	refs->rr_banks[bank].counts = (void *)(first +
	    (uintptr_t)item % PAGE_SIZE);
	refs->rr_banks[bank].item = item;
	refs->rr_nbanks++;
	return (true);
}

void
rerand_refs_destroy(struct rerand_refs *refs)
{
	vm_offset_t counts;

	for (u_int bank = 0; bank < refs->rr_nbanks; bank++) {
		counts = (vm_offset_t)refs->rr_banks[bank].counts;
		pmap_qremove(trunc_page(counts), refs->rr_ncpus);
		kva_free(rounddown2(counts, WINDOW_ALIGNMENT), WINDOW_SIZE);
		uma_zfree_pcpu(counts_zone, refs->rr_banks[bank].item);
	}
	free(refs, M_RERAND);
}

void
rerand_refs_switch(struct rerand_refs *refs, u_int slot)
{
	uint64_t *counter = rerand_refs_entered(refs, 0, slot);

	counter = zpcpu_base_to_offset(counter);
	refs->rr_current = slot;
	cfi_write(&refs->rr_image->ri_counter, &counter, sizeof(counter));

	/* Pairs with a wrapper's locked increment. */
	atomic_thread_fence_seq_cst();
}

void
rerand_refs_leave(struct rerand_refs *refs, u_int slot)
{
	uint64_t *counter = rerand_refs_left(refs, 0, slot);

	counter_u64_add(zpcpu_base_to_offset(counter), 1);
}

uint64_t
rerand_refs_calls(const struct rerand_refs *refs, u_int slots)
{
	uint64_t calls = 0;

	for (u_int cpu = 0; cpu < refs->rr_ncpus; cpu++) {
		for (u_int slot = 0; slot < slots; slot++)
			calls += atomic_load_64(
			    rerand_refs_entered(refs, cpu, slot));
	}
	return (calls);
}
