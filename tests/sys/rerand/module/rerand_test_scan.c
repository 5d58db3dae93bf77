/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Searches the kernel's variables and every wired page for addresses in a
 * range. Threads' stacks are left out: what lies beyond a stack pointer is no
 * structure.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/proc.h>
#include <sys/sysctl.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>

#include <machine/cpu.h>

#include "rerand_test.h"

#define MOST_PRINTED 20

extern char _end[];

static void
scan(const struct rerand_test_range *range, vm_offset_t start, vm_size_t size,
    uint64_t *found)
{
	const uint64_t *words = (const uint64_t *)start;

	for (size_t i = 0; i < size / sizeof(*words); i++) {
		if (rerand_test_within(range, words[i]) &&
		    ++*found <= MOST_PRINTED)
			printf("rerand_test: %p holds offset %#lx\n", &words[i],
			    words[i] + range->minus_start);
	}
}

static int
sysctl_scan(SYSCTL_HANDLER_ARGS)
{
	struct rerand_test_range range;
	vm_object_t stacks;
	vm_offset_t data;
	vm_page_t page;
	uint64_t found;
	int error;

	if (req->newptr == NULL)
		return (EINVAL);
	error = SYSCTL_IN(req, &range, sizeof(range));
	if (error != 0)
		return (error);

	found = 0;
	data = round_page((vm_offset_t)etext);
	scan(&range, data, (vm_offset_t)_end - data, &found);
	stacks = PHYS_TO_VM_PAGE(vtophys(curthread->td_md.md_stack_base - 1))
		     ->object;
	for (page = vm_page_array; page < vm_page_array + vm_page_array_size;
	    page++) {
		if (vm_page_wired(page) && page->object != stacks)
			scan(&range, PHYS_TO_DMAP(VM_PAGE_TO_PHYS(page)),
			    PAGE_SIZE, &found);
	}
	return (SYSCTL_OUT(req, &found, sizeof(found)));
}
SYSCTL_PROC(_debug, OID_AUTO, rerand_test_scan,
    CTLTYPE_OPAQUE | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_scan, "S,rerand_test_range", "See rerand_test.h");
