/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Where the VM system must know of the space that modules are placed in.
 * adelie-rerand.rules puts these functions in place of its own.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/lock.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/signalvar.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>

#include <machine/frame.h>
#include <machine/md_var.h>
#include <machine/trap.h>

#include <security/compat.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_space.h>

__typeof(pmap_pinit_pml4) rerand_vm_pinit, rerand_vm_pinit_real;
__typeof(pmap_release) rerand_vm_release, rerand_vm_release_real;
__typeof(kernacc) rerand_vm_kernacc, rerand_vm_kernacc_real;
__typeof(trapsignal) rerand_vm_trapsignal;
typedef void dispose_t(vm_offset_t, int);
dispose_t rerand_vm_dispose, rerand_vm_dispose_real;

/*
 * For a process or for EFI, but not for the tables that user mode has when they
 * are isolated.  With five levels, FreeBSD copies the whole kernel half itself.
 */
void
rerand_vm_pinit(vm_page_t top)
{
	struct rerand_top_slots slots = rerand_space_top_slots();
	pml4_entry_t *pml4;

	rerand_vm_pinit_real(top);
	pml4 = (pml4_entry_t *)PHYS_TO_DMAP(VM_PAGE_TO_PHYS(top));
	memcpy(&pml4[slots.rt_first], &kernel_pmap->pm_pmltop[slots.rt_first],
	    slots.rt_count * sizeof(*pml4));
}

/* The top table is freed as a page of zeros. */
void
rerand_vm_release(pmap_t pmap)
{
	struct rerand_top_slots slots = rerand_space_top_slots();

	if (pmap->pm_type == PT_X86 && !la57)
		memset(&pmap->pm_pmltop[slots.rt_first], 0,
		    slots.rt_count * sizeof(pml4_entry_t));
	rerand_vm_release_real(pmap);
}

/* A thread's dead frames must not pass, with its stack, to the pages' next
 * user. */
void
rerand_vm_dispose(vm_offset_t stack, int pages)
{
	explicit_bzero((void *)stack, ptoa(pages));
	rerand_vm_dispose_real(stack, pages);
}

/* Lets /dev/kmem reach a module's variables, as it can in the kernel map. */
compat_kernacc_t
rerand_vm_kernacc(void *address, int length, int prot)
{
	vm_offset_t end, va;
	pt_entry_t needed;
	bool allowed = true;

	va = (vm_offset_t)address;
	end = va + length;
	if (!rerand_space_contains(va) || !rerand_space_contains(end - 1))
		return (rerand_vm_kernacc_real(address, length, prot));
	needed = X86_PG_V | ((prot & VM_PROT_WRITE) != 0 ? X86_PG_RW : 0);
	PMAP_LOCK(kernel_pmap);
	for (va = trunc_page(va); allowed && va < end; va += PAGE_SIZE)
		allowed = (rerand_space_lookup(va) & needed) == needed;
	PMAP_UNLOCK(kernel_pmap);
	return (allowed);
}

/*
 * To vm.pmap.kernel_maps the space is empty, and so is the recursive map, which
 * shows where there are tables.  Any user may read that, and it takes no lock
 * against tables being freed.
 */
pml4_entry_t *
rerand_vm_listed_pml4e(pmap_t pmap, vm_offset_t va)
{
	static const pml4_entry_t nothing;
	pml4_entry_t *pml4 = pmap->pm_pmltop;

	if (rerand_space_contains(va) ||
	    va - kva_layout.rec_pt < (la57 ? NBPML5 : NBPML4))
		return (__DECONST(pml4_entry_t *, &nothing));
	if (la57)
		pml4 = (pml4_entry_t *)PHYS_TO_DMAP(
		    pml4[pmap_pml5e_index(va)] & PG_FRAME);
	return (&pml4[pmap_pml4e_index(va)]);
}

/*
 * A signal handler is given the page fault's error code, which says whether the
 * page is present.  In the kernel's half, every page is said to be.
 */
void
rerand_vm_trapsignal(struct thread *td, ksiginfo_t *ksi)
{
	if (ksi->ksi_trapno == T_PAGEFLT &&
	    (vm_offset_t)td->td_frame->tf_addr >= VM_MAXUSER_ADDRESS)
		td->td_frame->tf_err |= PGEX_P;
	trapsignal(td, ksi);
}
