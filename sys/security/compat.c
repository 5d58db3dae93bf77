/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the rules put into a release that lacks something named in compat.h.
 */

#include "opt_vm.h"

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <security/compat.h>
#ifdef RERAND
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_space.h>
#endif

#if !COMPAT_HAS_EARLY_LA57
void compat_keep_four_levels(void *);

void
compat_keep_four_levels(void *arg __unused)
{
	int wanted = 0;

	TUNABLE_INT_FETCH("vm.pmap.la57", &wanted);
	if (wanted != 0)
		printf("adelie: vm.pmap.la57 is ignored; five-level paging "
		       "needs FreeBSD 15\n");
}
#endif

#if defined(RERAND) && !COMPAT_HAS_WIRED_STACKS && !defined(NO_SWAPPING)
void compat_keep_stacks(int);

/* A process's own pages are still paged out. */
void
compat_keep_stacks(int action __unused)
{
}
#endif

#if defined(RERAND) && !COMPAT_HAS_KVA_LAYOUT
struct compat_kva_layout kva_layout = {
	.rec_pt = KV4ADDR(PML4PML4I, 0, 0, 0),
	.lm_low = LARGEMAP_MIN_ADDRESS,
	.lm_high = LARGEMAP_MAX_ADDRESS,
	.kmsan_origin_low = KMSAN_ORIG_MIN_ADDRESS,
	.km_low = VM_MIN_KERNEL_ADDRESS,
};

/*
 * pmap.c's pointer to the kernel's top table.  Once the kernel has started it
 * serves only vm.pmap.kernel_maps and the large map, whose slots never change.
 * So it can lead to a copy that has only what may be listed.
 */
extern pml4_entry_t *compat_listed_pml4;
pml4_entry_t *compat_listed_pml4;

static void
list_less(void *arg __unused)
{
	static pml4_entry_t listed[NPML4EPG];

	for (u_long slot = NPML4EPG / 2; slot < NPML4EPG; slot++)
		listed[slot] = *rerand_vm_listed_pml4e(kernel_pmap,
		    KV4ADDR(slot, 0, 0, 0));
	compat_listed_pml4 = listed;
}
/* After the space is chosen, and before there is a process to ask. */
SYSINIT(compat_listed, SI_SUB_EXEC, SI_ORDER_FIRST, list_less, NULL);
#endif

#if defined(LXFI) && !COMPAT_HAS_THREAD_SPARE
void compat_copy_thread(struct thread *, struct thread *);
void compat_copy_thread_real(struct thread *, struct thread *);

/* A new thread gets a copy of a pcb, but is not inside its model's calls. */
void
compat_copy_thread(struct thread *model, struct thread *td)
{
	compat_copy_thread_real(model, td);
	COMPAT_THREAD_SPARE(td) = 0;
}
#endif
