/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Keeps the counts of rerand_refs.h where wrappers reach them, from %gs.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/counter.h>
#include <sys/kernel.h>
#include <sys/pcpu.h>
#include <sys/smp.h>

#include <vm/uma.h>

#include <security/cfi/cfi.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

CTASSERT(RERAND_CPU_STRIDE == UMA_PCPU_ALLOC_SIZE);

static uma_zone_t counts_zone;

/* A wrapper takes its slot from the low bits of its counter's offset. */
static void
rerand_refs_init(void *arg __unused)
{
	counts_zone = uma_zcreate("rerand counts", sizeof(struct rerand_counts),
	    NULL, NULL, NULL, NULL, offsetof(struct rerand_counts, rn_left) - 1,
	    UMA_ZONE_PCPU);
}
SYSINIT(rerand_refs, SI_SUB_COUNTER, SI_ORDER_ANY, rerand_refs_init, NULL);

static struct rerand_counts *
from_gs(const struct rerand_refs *refs)
{
	return (zpcpu_base_to_offset(refs->rr_counts));
}

void
rerand_refs_create(const struct rerand_image *image)
{
	struct rerand_refs *refs;

	refs = malloc(sizeof(*refs), M_RERAND, M_WAITOK | M_ZERO);
	refs->rr_counts = zpcpu_offset_to_base(
	    uma_zalloc_pcpu(counts_zone, M_WAITOK | M_ZERO));
	refs->rr_ncpus = mp_maxid + 1;
	refs->rr_image = image;
	cfi_write(&image->ri_refs, &refs, sizeof(refs));
}

void
rerand_refs_destroy(struct rerand_refs *refs)
{
	uma_zfree_pcpu(counts_zone, from_gs(refs));
	free(refs, M_RERAND);
}

void
rerand_refs_switch(struct rerand_refs *refs, u_int slot)
{
	uint64_t *counter = &from_gs(refs)->rn_entered[slot];

	refs->rr_current = slot;
	cfi_write(&refs->rr_image->ri_counter, &counter, sizeof(counter));

	/* Pairs with a wrapper's locked increment. */
	atomic_thread_fence_seq_cst();
}

void
rerand_refs_leave(struct rerand_refs *refs, u_int slot)
{
	counter_u64_add(&from_gs(refs)->rn_left[slot], 1);
}

uint64_t
rerand_refs_calls(const struct rerand_refs *refs)
{
	uint64_t calls = 0;

	for (u_int cpu = 0; cpu < refs->rr_ncpus; cpu++) {
		for (u_int slot = 0; slot < RERAND_SLOTS; slot++)
			calls += atomic_load_64(
			    &rerand_refs_counts(refs, cpu)->rn_entered[slot]);
	}
	return (calls);
}
