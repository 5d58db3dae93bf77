/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Searches the kernel's variables and every wired page for addresses in a
 * range, and says what kind of page holds each.  Threads' stacks are left out:
 * what lies beyond a stack pointer is no structure.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/linker.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_object.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>

#include <machine/cpu.h>
#include <machine/md_var.h>

#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_space.h>

#include "../request.h"
#include "rerand_test.h"

#define MOST_PRINTED 20

extern char _end[];

/* Whether some of a table's entries lead to a page. */
static bool
maps(const pt_entry_t *entries, u_int count, int levels, vm_paddr_t frame)
{
	vm_paddr_t next;

	for (u_int i = 0; i < count; i++) {
		next = entries[i] & PG_FRAME;
		if (entries[i] != 0 &&
		    (levels == 1 ? next == frame :
				   maps((pt_entry_t *)PHYS_TO_DMAP(next),
				       NPTEPG, levels - 1, frame)))
			return (true);
	}
	return (false);
}

static bool
is_in_space(vm_page_t page)
{
	struct rerand_top_slots slots = rerand_space_top_slots();
	bool found;

	sx_slock(&rerand_lock);
	found = maps(&kernel_pmap->pm_pmltop[slots.rt_first], slots.rt_count,
	    la57 ? 5 : 4, VM_PAGE_TO_PHYS(page));
	sx_sunlock(&rerand_lock);
	return (found);
}

static const char *
kind_of(vm_page_t page)
{
	vm_object_t object = page->object;

	if (is_in_space(page))
		return (object == NULL ? "a random stack" : "a module");
	if (object == NULL)
		return ("a page of no object, such as a small slab");
	if (object == kernel_object)
		return ("kmem, such as a large slab or a trap's stack");
	if (object->type == OBJT_VNODE)
		return ("a file's buffer");
	return (object->type == OBJT_PHYS ? "a large stack, or the like" :
					    "a process's memory");
}

static void
report(const uint64_t *word, vm_page_t page, uint64_t offset)
{
	char name[64] = "the kernel's variables";
	long unused;

	if (page == NULL)
		linker_search_symbol_name((caddr_t)(uintptr_t)word, name,
		    sizeof(name), &unused);
	printf("rerand_test: %p, in %s, holds offset %#lx\n", word,
	    page == NULL ? name : kind_of(page), offset);
}

static void
scan(const struct rerand_test_range *range, vm_offset_t start, vm_size_t size,
    vm_page_t page, uint64_t *found)
{
	const uint64_t *words = (const uint64_t *)start;

	for (size_t i = 0; i < size / sizeof(*words); i++) {
		if (rerand_test_within(range, words[i]) &&
		    ++*found <= MOST_PRINTED)
			report(&words[i], page, words[i] + range->minus_start);
	}
}

HANDLER(rerand_test, scan)
{
	struct rerand_test_range range;
	vm_object_t stacks;
	vm_offset_t data;
	vm_page_t page;
	uint64_t found;
	int error;

	error = take_argument(req, &range, sizeof(range));
	if (error != 0)
		return (error);

	found = 0;
	data = round_page((vm_offset_t)etext);
	scan(&range, data, (vm_offset_t)_end - data, NULL, &found);
	page = PHYS_TO_VM_PAGE(vtophys(curthread->td_md.md_stack_base - 1));
	stacks = page->object;
	for (page = vm_page_array; page < vm_page_array + vm_page_array_size;
	    page++) {
		data = PHYS_TO_DMAP(VM_PAGE_TO_PHYS(page));

		/* The kernel cannot read kruiser(4)'s array. */
		if (vm_page_wired(page) && page->object != stacks &&
		    pmap_extract(kernel_pmap, data) != 0)
			scan(&range, data, PAGE_SIZE, page, &found);
	}
	return (SYSCTL_OUT(req, &found, sizeof(found)));
}
