/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The addresses that modules and their stacks are placed among: the top-level
 * slots of the kernel's half that FreeBSD leaves unused.
 *
 *	4-level paging	after the large map, below the sanitizers'	2^34.8
 *	5-level paging	after the large map, below the last slot	2^43.6
 *
 * Each of those slots has a table from boot, which every pmap shares.  Lower
 * tables come and go with the mappings, and are the only record of what is in
 * use.  The pindex of a table's page counts its valid entries.
 *
 * Unmapping is put off until a flush, so that many mappings share a shootdown.
 * Until then their addresses stay taken, so no TLB ever holds a stale entry for
 * an address that is handed out.
 *
 * Changes need rerand_lock.  Taking a table away also needs the kernel pmap's
 * lock, under which pmap_extract() and its kin walk these tables.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/mutex.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>
#include <vm/vm_phys.h>
/* This one depends on those above. */
#include <vm/vm_dumpset.h>

#include <machine/md_var.h>

#include <security/compat.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_space.h>

#define LEVELS_MAX 5

#define TABLE_BITS (X86_PG_V | X86_PG_RW | X86_PG_A | X86_PG_M)

/* The space is nearly empty, so running out of tries means that it is not. */
#define PICK_TRIES 32

/* How many unmappings can share a flush. */
#define DOOMED_MAX 1024

struct range {
	vm_offset_t start;
	size_t pages;
};

/* The tables that lead to an address, from the top one down. */
struct path {
	pt_entry_t *entry[LEVELS_MAX];
	int depth; /* entry[depth] is a page's, or else is not valid */
};

struct rerand_space_counts rerand_space_counts;

static vm_offset_t low, high;
static int top_shift, leaf_depth;

static struct range doomed[DOOMED_MAX];
static u_int ndoomed;

static vm_page_t
table_alloc(int wait)
{
	vm_page_t m;

	/* Not malloc2vm_flags(): a move is not worth the system's reserve. */
	m = vm_page_alloc_noobj(VM_ALLOC_NORMAL | VM_ALLOC_WIRED |
	    VM_ALLOC_ZERO |
	    (wait == M_WAITOK ? VM_ALLOC_WAITOK : VM_ALLOC_NOWAIT));
	if (m == NULL)
		return (NULL);
	m->pindex = 0;

	/* Of its own accord, a minidump takes only what the kernel map has. */
	dump_add_page(VM_PAGE_TO_PHYS(m));
	rerand_space_counts.rc_tables++;
	return (m);
}

static void
tables_free(struct spglist *tables)
{
	vm_page_t m;

	while ((m = SLIST_FIRST(tables)) != NULL) {
		SLIST_REMOVE_HEAD(tables, plinks.s.ss);
		rerand_space_counts.rc_tables--;
		dump_drop_page(VM_PAGE_TO_PHYS(m));
		vm_page_unwire_noq(m);
		vm_page_free_zero(m);
	}
}

static vm_page_t
page_of(pt_entry_t entry)
{
	return (PHYS_TO_VM_PAGE(entry & PG_FRAME));
}

static pt_entry_t *
entry_in(pt_entry_t *table, int depth, vm_offset_t va)
{
	return (&table[(va >> (top_shift - depth * NPTEPGSHIFT)) % NPTEPG]);
}

static void
descend(struct path *path, vm_offset_t va)
{
	pt_entry_t *table;

	table = (pt_entry_t *)PHYS_TO_DMAP(
	    *path->entry[path->depth] & PG_FRAME);
	path->depth++;
	path->entry[path->depth] = entry_in(table, path->depth, va);
}

static void
walk(struct path *path, vm_offset_t va)
{
	path->depth = 0;
	path->entry[0] = entry_in(kernel_pmap->pm_pmltop, 0, va);
	while (path->depth < leaf_depth && *path->entry[path->depth] != 0)
		descend(path, va);
}

/* The page of the table that the path has reached. */
static vm_page_t
last_table(const struct path *path)
{
	return (page_of(*path->entry[path->depth - 1]));
}

/* How many of the pages from va on share one last-level table. */
static size_t
run_length(vm_offset_t va, size_t pages)
{
	return (MIN(pages, NPTEPG - atop(va) % NPTEPG));
}

/* Before the preloaded modules are linked, and any other pmap is made. */
static void
space_init(void *arg __unused)
{
	pt_entry_t *top = kernel_pmap->pm_pmltop;

	top_shift = la57 ? PML5SHIFT : PML4SHIFT;
	leaf_depth = (top_shift - PAGE_SHIFT) / NPTEPGSHIFT;
	if (la57) {
		low = kva_layout.lm_high;
		high = rounddown2(kva_layout.km_low, NBPML5);
	} else {
		/* pmap_kextract() must not take ours for the large map's. */
		for (low = kva_layout.lm_low;
		    low < kva_layout.lm_high && *entry_in(top, 0, low) != 0;)
			low += NBPML4;
		kva_layout.lm_high = low;
		high = kva_layout.kmsan_origin_low;
	}
	if (low >= high)
		panic("rerand: no addresses are left for modules; lower "
		      "vm.pmap.large_map_pml4_entries");
	for (vm_offset_t va = low; va < high; va += 1UL << top_shift) {
		if (*entry_in(top, 0, va) != 0)
			panic("rerand: the addresses at %#lx are in use", va);
		*entry_in(top, 0, va) = TABLE_BITS |
		    VM_PAGE_TO_PHYS(table_alloc(M_WAITOK));
	}
}
SYSINIT(rerand_space, SI_SUB_KLD, SI_ORDER_FIRST, space_init, NULL);

bool
rerand_space_contains(vm_offset_t va)
{
	return (va - low < high - low);
}

struct rerand_top_slots
rerand_space_top_slots(void)
{
	return ((struct rerand_top_slots){ (low >> top_shift) % NPTEPG,
	    (high - low) >> top_shift });
}

pt_entry_t
rerand_space_lookup(vm_offset_t va)
{
	struct path path;

	walk(&path, va);
	return (*path.entry[path.depth]);
}

/* Where a mapping can start, if it leaves a page free at each end. */
static uint64_t
positions(size_t pages)
{
	return (atop(high - low) - pages - 1);
}

/* Whole bits of entropy in the address of a mapping. */
u_int
rerand_space_entropy(vm_size_t size)
{
	return (flsl(positions(atop(size))) - 1);
}

static bool
is_unused(vm_offset_t va, size_t pages)
{
	struct path path;
	size_t run;

	for (; pages > 0; va += ptoa(run), pages -= run) {
		run = run_length(va, pages);
		walk(&path, va);
		for (size_t i = 0; path.depth == leaf_depth && i < run; i++) {
			if (path.entry[leaf_depth][i] != 0)
				return (false);
		}
	}
	return (true);
}

static vm_offset_t
pick(size_t pages)
{
	vm_offset_t guard;

	for (int try = 0; try < PICK_TRIES; try++) {
		guard = low + ptoa(rerand_random_below(positions(pages)));
		if (is_unused(guard, pages + 2))
			return (guard + PAGE_SIZE);
	}
	return (0);
}

/* Makes all the tables that a path lacks, or none. */
static bool
extend(struct path *path, vm_offset_t va, int wait)
{
	struct spglist tables = SLIST_HEAD_INITIALIZER(tables);
	vm_page_t m;

	for (int depth = path->depth; depth < leaf_depth; depth++) {
		m = table_alloc(wait);
		if (m == NULL) {
			tables_free(&tables);
			return (false);
		}
		SLIST_INSERT_HEAD(&tables, m, plinks.s.ss);
	}
	SLIST_FOREACH (m, &tables, plinks.s.ss) {
		/* A walker that sees the entry must see its table zeroed. */
		atomic_store_rel_long(path->entry[path->depth],
		    VM_PAGE_TO_PHYS(m) | TABLE_BITS);
		last_table(path)->pindex++;
		descend(path, va);
	}
	return (true);
}

/* Like the rest of the kernel's, a page is global unless tables are isolated.
 */
pt_entry_t
rerand_space_entry(vm_paddr_t frame, vm_prot_t prot)
{
	return (frame | X86_PG_V | X86_PG_A | (pti ? 0 : X86_PG_G) |
	    ((prot & VM_PROT_WRITE) != 0 ? X86_PG_RW | X86_PG_M : 0) |
	    ((prot & VM_PROT_EXECUTE) != 0 ? 0 : pg_nx));
}

vm_offset_t
rerand_space_map(const pt_entry_t *entries, size_t pages, int wait)
{
	struct path path;
	vm_offset_t start, va;
	size_t run;

	sx_assert(&rerand_lock, SA_XLOCKED);
	start = pick(pages);
	for (size_t done = 0; start != 0 && done < pages; done += run) {
		va = start + ptoa(done);
		run = run_length(va, pages - done);
		walk(&path, va);
		if (!extend(&path, va, wait)) {
			if (done > 0)
				rerand_space_unmap(start, ptoa(done));
			return (0);
		}

		/* Nothing uses these yet, so they need not change whole. */
		memcpy(path.entry[leaf_depth], &entries[done],
		    run * sizeof(*entries));
		last_table(&path)->pindex += run;
	}
	return (start);
}

void
rerand_space_protect(vm_offset_t start, vm_size_t size, vm_prot_t prot)
{
	struct path path;
	pt_entry_t *entry;

	sx_assert(&rerand_lock, SA_XLOCKED);
	for (vm_offset_t va = start; va < start + size; va += PAGE_SIZE) {
		walk(&path, va);
		entry = path.entry[path.depth];
		KASSERT(*entry != 0, ("rerand: protecting an unmapped page"));
		pte_store(entry, rerand_space_entry(*entry & PG_FRAME, prot));
	}
	pmap_invalidate_range(kernel_pmap, start, start + size);
}

void
rerand_space_unmap(vm_offset_t start, vm_size_t size)
{
	sx_assert(&rerand_lock, SA_XLOCKED);
	if (ndoomed == nitems(doomed))
		rerand_space_flush();
	doomed[ndoomed++] = (struct range){ start, atop(size) };
}

static void
clear_run(vm_offset_t va, size_t run, struct spglist *tables)
{
	struct path path;
	pt_entry_t *entries;
	vm_page_t m;

	walk(&path, va);
	entries = path.entry[path.depth];
	KASSERT(*entries != 0, ("rerand: unmapping an unmapped page"));
	memset(entries, 0, run * sizeof(*entries));

	m = last_table(&path);
	m->pindex -= run;
	while (m->pindex == 0 && path.depth > 1) {
		SLIST_INSERT_HEAD(tables, m, plinks.s.ss);
		pte_store(path.entry[--path.depth], 0);
		m = last_table(&path);
		m->pindex--;
	}
}

void
rerand_space_flush(void)
{
	struct spglist tables = SLIST_HEAD_INITIALIZER(tables);
	struct range *range;
	size_t run;

	sx_assert(&rerand_lock, SA_XLOCKED);
	if (ndoomed == 0)
		return;
	PMAP_LOCK(kernel_pmap);
	while (ndoomed > 0) {
		range = &doomed[--ndoomed];
		for (; range->pages > 0; range->pages -= run) {
			run = run_length(range->start, range->pages);
			clear_run(range->start, run, &tables);
			range->start += ptoa(run);
		}
		range->start = 0;
	}
	PMAP_UNLOCK(kernel_pmap);

	/* INVLPG would leave the tables cached under every other PCID. */
	pmap_invalidate_all(kernel_pmap);
	rerand_space_counts.rc_shootdowns++;
	tables_free(&tables);
}
