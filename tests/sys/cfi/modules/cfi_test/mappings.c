/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Sysctls that inspect the tables in force.  They read the hardware's page
 * tables, and so do not rely on what the VM system believes.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/linker.h>
#include <sys/sysctl.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <machine/md_var.h>

#include "cfi_test.h"

#ifdef CFI_TABLES
#include <security/cfi/cfi.h>
#include <security/cfi/cfi_door.h>
#include <security/cfi/cfi_table.h>

extern const struct cfi_image cfi_image;

static bool
is_writable(vm_offset_t va)
{
	uint64_t entry = rcr3();

	for (int shift = la57 ? PML5SHIFT : PML4SHIFT; shift >= PAGE_SHIFT;
	    shift -= NPTEPGSHIFT) {
		const uint64_t *table = (void *)PHYS_TO_DMAP(entry & PG_FRAME);

		entry = table[(va >> shift) % NPTEPG];
		if ((entry & X86_PG_V) == 0 || (entry & X86_PG_RW) == 0)
			return (false);
		if ((entry & X86_PG_PS) != 0)
			break;
	}
	return (true);
}

/* Counts each page's own mapping, and its alias in the direct map. */
static int
writable_mappings(const void *start, size_t size)
{
	vm_offset_t first = (vm_offset_t)start;
	int count = 0;

	for (vm_offset_t va = trunc_page(first); va < first + size;
	    va += PAGE_SIZE)
		count += is_writable(va) +
		    is_writable(PHYS_TO_DMAP(pmap_kextract(va)));
	return (count);
}

static int
inspect_file(linker_file_t lf, void *writable)
{
	const struct cfi_image **images, *image;
	int count;

	if (lf == linker_kernel_file)
		image = cfi_kernel_image;
	else if (linker_file_lookup_set(lf, CFI_IMAGE_SET, &images, NULL,
		     NULL) == 0)
		image = images[0];
	else
		return (0); /* admitted, and wholly foreign or mixed */
	count = writable_mappings(image, sizeof(*image));
	for (size_t i = 0; i < image->ci_nsets; i++) {
		const struct cfi_set *set = &image->ci_sets[i];

		count += writable_mappings(set, sizeof(*set)) +
		    writable_mappings((const void *)set->cs_thunk, 1) +
		    writable_mappings(set->cs_table - 1,
			(1 + cfi_table_slots(set->cs_table)) *
			    sizeof(uintptr_t));
	}
	*(int *)writable += count;
	return (0);
}

static int
sysctl_writable(SYSCTL_HANDLER_ARGS)
{
	int writable, error;

	writable = writable_mappings(&cfi_pool, sizeof(cfi_pool)) +
	    writable_mappings(cfi_pool.cs_table - 1,
		(1 + cfi_table_slots(cfi_pool.cs_table)) * sizeof(uintptr_t));
	error = linker_file_foreach(inspect_file, &writable);
	return (
	    error != 0 ? error : SYSCTL_OUT(req, &writable, sizeof(writable)));
}
SYSCTL_PROC(_debug_cfi_test, OID_AUTO, writable,
    CTLTYPE_INT | CTLFLAG_RD | CTLFLAG_MPSAFE, NULL, 0, sysctl_writable, "I",
    "Writable mappings of any image, set, thunk or table");

static int
sysctl_writable_data(SYSCTL_HANDLER_ARGS)
{
	return (sysctl_handle_int(oidp, NULL,
	    writable_mappings(&cfi_test_peer_hook, 1), req));
}
SYSCTL_PROC(_debug_cfi_test, OID_AUTO, writable_data,
    CTLTYPE_INT | CTLFLAG_RD | CTLFLAG_MPSAFE, NULL, 0, sysctl_writable_data,
    "I", "Writable mappings of an ordinary variable");

/* The members of this module's sets whose names start so. */
static int
count_targets(const char *prefix)
{
	int count = 0;

	for (size_t i = 0; i < cfi_image.ci_nsets; i++) {
		const struct cfi_set *set = &cfi_image.ci_sets[i];

		if (strncmp(set->cs_name, prefix, strlen(prefix)) != 0)
			continue;
		for (size_t slot = 0; slot < cfi_table_slots(set->cs_table);
		    slot++)
			count += set->cs_table[slot] != 0;
	}
	return (count);
}
CFI_TEST_VALUE(targets, count_targets(""), "Members of this module's sets");
CFI_TEST_VALUE(task_targets, count_targets("task.ta_func"),
    "Members of its set for tasks");
#endif /* CFI_TABLES */
