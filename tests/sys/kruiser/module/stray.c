/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Reaches for the page identity array as ordinary kernel code.  A sysctl's copy
 * to or from user mode survives its fault, and returns EFAULT.
 */

#include "kruiser_test.h"

#include <machine/md_var.h>

SYSCTL_ULONG(_debug_kruiser_test, OID_AUTO, region, CTLFLAG_RD, &kruiser_region,
    0, "The array's physical address");

/* Reads the first word, or writes the last, which is padding. */
static int
sysctl_stray(SYSCTL_HANDLER_ARGS)
{
	char *start = (char *)(arg2 != 0 ? arg2 : PHYS_TO_DMAP(kruiser_region));

	if (!kruiser_enabled)
		return (ENXIO);

	/* A visit just before leaves this CPU's TLB as warm as it can be. */
	kruiser_name("kruiser_test");
	if (req->newptr != NULL)
		return (SYSCTL_IN(req,
		    start + kruiser_region_bytes - sizeof(uint64_t),
		    sizeof(uint64_t)));
	return (SYSCTL_OUT(req, start, sizeof(uint64_t)));
}
SYSCTL_PROC(_debug_kruiser_test, OID_AUTO, direct_map,
    CTLTYPE_U64 | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_stray, "QU", "The array, through the direct map");
SYSCTL_PROC(_debug_kruiser_test, OID_AUTO, window,
    CTLTYPE_U64 | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL,
    KRUISER_WINDOW, sysctl_stray, "QU", "The array, at the gate's address");

static u_long
bytes_mapped(vm_paddr_t table, int shift)
{
	const uint64_t *entries = (const uint64_t *)PHYS_TO_DMAP(table);
	vm_paddr_t end, start;
	u_long bytes = 0;

	for (u_int i = 0; i < NPTEPG; i++) {
		start = entries[i] & PG_FRAME;
		if ((entries[i] & X86_PG_V) == 0 || start == table)
			continue;
		if (shift > PAGE_SHIFT && (entries[i] & X86_PG_PS) == 0) {
			bytes += bytes_mapped(start, shift - NPTEPGSHIFT);
			continue;
		}
		start = rounddown2(start, 1UL << shift);
		end = MIN(start + (1UL << shift),
		    kruiser_region + kruiser_region_bytes);
		start = MAX(start, kruiser_region);
		if (start < end)
			bytes += end - start;
	}
	return (bytes);
}

static int
sysctl_mapped(SYSCTL_HANDLER_ARGS)
{
	u_long bytes;

	PMAP_LOCK(kernel_pmap);
	bytes = bytes_mapped(rcr3() & PG_FRAME, la57 ? PML5SHIFT : PML4SHIFT);
	PMAP_UNLOCK(kernel_pmap);
	return (SYSCTL_OUT(req, &bytes, sizeof(bytes)));
}
SYSCTL_PROC(_debug_kruiser_test, OID_AUTO, mapped,
    CTLTYPE_ULONG | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_mapped, "LU", "Bytes of the array that this address space maps");
