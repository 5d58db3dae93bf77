/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Under vm.pmap.pti, user mode runs on page tables of its own, which also map
 * the kernel's text and descriptor tables.  This makes those aliases read-only.
 * With "options KAISER" in force, they are that from the start.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/mutex.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_map.h>
#include <vm/vm_param.h>

#include <machine/cpu.h>
#include <machine/md_var.h>

#include <security/kaiser/kaiser.h>

#include "cfi_state.h"

uint64_t *
cfi_alias_leaf(uint64_t *table, vm_offset_t va)
{
	for (int shift = la57 ? PML5SHIFT : PML4SHIFT;; shift -= NPTEPGSHIFT) {
		uint64_t *entry = &table[(va >> shift) % NPTEPG];

		if ((*entry & X86_PG_V) == 0)
			return (NULL);
		if (shift == PAGE_SHIFT || (*entry & X86_PG_PS) != 0)
			return (entry);
		table = (uint64_t *)PHYS_TO_DMAP(*entry & PG_FRAME);
	}
}

/*
 * FreeBSD maps these pages writable and global, so the TLB would keep them
 * writable in the kernel too.  Every process shares the lower tables, and any
 * new address space leads to them.  None is in use yet.
 */
static void
protect_shared(vm_offset_t start, vm_offset_t end)
{
	struct vmspace *space;

	if (!pti)
		return;
	space = vmspace_alloc(VM_MIN_ADDRESS, VM_MAXUSER_ADDRESS_LA48,
	    pmap_pinit);
	for (vm_offset_t va = trunc_page(start); va < end; va += PAGE_SIZE)
		*cfi_alias_leaf(vmspace_pmap(space)->pm_pmltopu,
		    va) &= ~X86_PG_RW;
	vmspace_free(space);
}

void
cfi_alias_share(vm_offset_t start, vm_offset_t end, bool ldts __unused)
{
#ifdef KAISER
	if (kaiser_enabled) {
		kaiser_share(start, end, 0, ldts ? KAISER_LDT : KAISER_GDT);
		return;
	}
#endif
	pmap_pti_add_kva(start, end, false);
	protect_shared(start, end);
}

static void
cfi_alias_init(void *arg __unused)
{
#ifdef KAISER
	if (kaiser_enabled)
		return;
#endif
	protect_shared(KERNSTART, (vm_offset_t)etext);
	protect_shared((vm_offset_t)cfi_idt, (vm_offset_t)&cfi_idt[NIDT]);
}
SYSINIT(cfi_alias, SI_SUB_EXEC, SI_ORDER_FIRST, cfi_alias_init, NULL);
