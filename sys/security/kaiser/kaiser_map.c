/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's half of user mode's page tables, and the reason for each page.
 *
 * FreeBSD makes the top of these tables, which every process copies, and then
 * is kept from filling them.  The lower tables are made here and never freed.
 *
 * An address may stand for another page than it does in the kernel, so only a
 * permanent mapping of the same page is global.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/mutex.h>
#include <sys/smp.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_map.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>

#include <machine/md_var.h>

#include <security/kaiser/kaiser_internal.h>

struct range {
	LIST_ENTRY(range) link;
	vm_offset_t start;
	vm_offset_t backing;
	vm_size_t size;
	u_int flags;
	enum kaiser_reason reason;
};

/* adelie-kaiser.rules puts these in the place of FreeBSD's. */
__typeof(pmap_pti_add_kva) kaiser_stock_add, kaiser_stock_add_real;
__typeof(pmap_pti_remove_kva) kaiser_stock_remove, kaiser_stock_remove_real;
__typeof(pmap_pti_pcid_invlpg) kaiser_invalidate_page;
__typeof(pmap_pti_pcid_invlrng) kaiser_invalidate_range;

static MALLOC_DEFINE(M_KAISER, "kaiser", "Ranges in user mode's page tables");

struct mtx kaiser_lock;
MTX_SYSINIT(kaiser, &kaiser_lock, "kaiser", MTX_DEF);

static LIST_HEAD(, range) ranges = LIST_HEAD_INITIALIZER(ranges);
static pt_entry_t *top;

/* Any address space leads to the shared tables.  This one is never used. */
void
kaiser_map_init(void)
{
	top = vmspace_pmap(
	    vmspace_alloc(VM_MIN_ADDRESS, VM_MAXUSER_ADDRESS_LA48, pmap_pinit))
		  ->pm_pmltopu;
}

static void
add_table(pt_entry_t *entry)
{
	vm_page_t m = vm_page_alloc_noobj(
	    VM_ALLOC_WIRED | VM_ALLOC_ZERO | VM_ALLOC_WAITOK);

	if (!atomic_cmpset_long(entry, 0,
		VM_PAGE_TO_PHYS(m) | X86_PG_V | X86_PG_RW | X86_PG_A)) {
		vm_page_unwire_noq(m);
		vm_page_free_zero(m);
	}
}

/* This sleeps only for an address that was never mapped. */
static pt_entry_t *
entry_for(vm_offset_t va)
{
	pt_entry_t *table = top;

	for (int shift = la57 ? PML5SHIFT : PML4SHIFT;; shift -= NPTEPGSHIFT) {
		pt_entry_t *entry = &table[(va >> shift) % NPTEPG];

		if (shift == PAGE_SHIFT)
			return (entry);
		if (*entry == 0) {
			KASSERT(table != top,
			    ("kaiser: %#lx is not in the kernel map", va));
			add_table(entry);
		}
		table = (pt_entry_t *)PHYS_TO_DMAP(*entry & PG_FRAME);
	}
}

void
kaiser_map(vm_offset_t start, vm_offset_t backing, vm_size_t size, u_int flags,
    enum kaiser_reason reason)
{
	struct range *range = malloc(sizeof(*range), M_KAISER, M_WAITOK);
	pt_entry_t bits = X86_PG_V | X86_PG_A |
	    ((flags & KAISER_WRITE) != 0 ? X86_PG_RW | X86_PG_M : 0) |
	    ((flags & KAISER_EXECUTE) != 0 ? 0 : pg_nx) |
	    ((flags & KAISER_GLOBAL) != 0 ? X86_PG_G : 0);

	KASSERT(((start | backing) & PAGE_MASK) == 0,
	    ("kaiser: %#lx shares its page", start));
	*range = (struct range){ .start = start,
		.backing = backing,
		.size = round_page(size),
		.flags = pg_nx == 0 ? flags | KAISER_EXECUTE : flags,
		.reason = reason };
	mtx_lock(&kaiser_lock);
	LIST_INSERT_HEAD(&ranges, range, link);
	mtx_unlock(&kaiser_lock);
	for (vm_size_t at = 0; at < size; at += PAGE_SIZE)
		atomic_store_long(entry_for(start + at),
		    pmap_kextract(backing + at) | bits);
}

void
kaiser_share(vm_offset_t start, vm_offset_t end, u_int flags,
    enum kaiser_reason reason)
{
	kaiser_map(start, start, end - start, flags | KAISER_GLOBAL, reason);
}

/* Nothing less reaches the entries of every PCID. */
static void
flush_everything(void *arg __unused)
{
	invltlb_glob();
}

void
kaiser_unmap(vm_offset_t start, vm_offset_t end)
{
	struct range *next, *range;
	bool found = false;

	mtx_lock(&kaiser_lock);
	LIST_FOREACH_SAFE (range, &ranges, link, next) {
		if (range->start < start || range->start >= end)
			continue;
		for (vm_size_t at = 0; at < range->size; at += PAGE_SIZE)
			atomic_store_long(entry_for(range->start + at), 0);
		LIST_REMOVE(range, link);
		free(range, M_KAISER);
		found = true;
	}
	mtx_unlock(&kaiser_lock);
	if (found)
		smp_rendezvous(NULL, flush_everything, NULL, NULL);
}

/* A page has a reason only if its frame and its rights are as they were set. */
enum kaiser_reason
kaiser_reason_for(const struct kaiser_page *page)
{
	const struct range *range;

	mtx_assert(&kaiser_lock, MA_OWNED);
	LIST_FOREACH (range, &ranges, link) {
		vm_size_t at = page->kp_address - range->start;

		if (at < range->size && page->kp_size == PAGE_SIZE &&
		    page->kp_flags == range->flags &&
		    page->kp_physical == pmap_kextract(range->backing + at))
			return (range->reason);
	}
	return (KAISER_UNEXPECTED);
}

void
kaiser_stock_add(vm_offset_t start, vm_offset_t end, bool execute)
{
	if (!kaiser_enabled)
		kaiser_stock_add_real(start, end, execute);
}

void
kaiser_stock_remove(vm_offset_t start, vm_offset_t end)
{
	if (kaiser_enabled) {
		kaiser_unmap(start, end);
		return;
	}

	/* FreeBSD frees tables, which an audit may be reading. */
	mtx_lock(&kaiser_lock);
	kaiser_stock_remove_real(start, end);
	mtx_unlock(&kaiser_lock);
}

void
kaiser_invalidate_page(uint64_t ucr3, uint64_t kcr3, vm_offset_t va)
{
	kaiser_invalidate(ucr3, kcr3, va, va);
}

void
kaiser_invalidate_range(uint64_t ucr3, uint64_t kcr3, vm_offset_t start,
    vm_offset_t end)
{
	kaiser_invalidate(ucr3, kcr3, start, end);
}

/*
 * Hyper-V's driver flushes TLBs by a hypercall that names one top table, and so
 * would miss user mode's.  By now it has attached, and no process has run.
 */
static void
kaiser_flush_natively(void *arg __unused)
{
	if (kaiser_enabled)
		smp_targeted_tlb_shootdown = smp_targeted_tlb_shootdown_native;
}
SYSINIT(kaiser_flush, SI_SUB_KTHREAD_INIT, SI_ORDER_FIRST,
    kaiser_flush_natively, NULL);
