/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Acts as if memory were too fragmented for a slab of several pages, and frees
 * the objects by their addresses in the direct map, as vmm(4) does.  All must
 * return to their places, so that the same ones are handed out again.
 */

#include "kruiser_test.h"

#include <vm/vm_extern.h>

#define SIZE  2032
#define COUNT 8

static void *
scattered_pages(uma_zone_t zone __unused, vm_size_t size, int domain __unused,
    uint8_t *flag, int wait)
{
	*flag = UMA_SLAB_KERNEL;
	return (kmem_malloc(size, wait));
}

static int
sysctl_scattered(SYSCTL_HANDLER_ARGS)
{
	void *again[COUNT], *objects[COUNT];
	uma_zone_t zone;
	int error, value = 0;

	error = sysctl_handle_int(oidp, &value, 0, req);
	if (error != 0 || req->newptr == NULL)
		return (error);
	zone = uma_zcreate("kruiser_scattered", SIZE, NULL, NULL, NULL, NULL,
	    2048 - 1, UMA_ZONE_NOBUCKET);
	if (zone->uz_keg->uk_ppera == 1 || zone->uz_keg->uk_ipers < COUNT) {
		uma_zdestroy(zone);
		return (EDOM);
	}
	zone->uz_keg->uk_allocf = scattered_pages;
	for (u_int i = 0; i < COUNT; i++)
		objects[i] = memset(uma_zalloc(zone, M_WAITOK), 0, SIZE);
	for (u_int i = 0; i < COUNT; i++)
		uma_zfree(zone, (void *)PHYS_TO_DMAP(vtophys(objects[i])));
	for (u_int i = 0; i < COUNT; i++)
		again[i] = uma_zalloc(zone, M_WAITOK);
	for (u_int i = 0; i < COUNT; i++)
		uma_zfree(zone, again[i]);
	uma_zdestroy(zone);
	return (memcmp(objects, again, sizeof(objects)) == 0 ? 0 : EDOOFUS);
}
SYSCTL_PROC(_debug_kruiser_test, OID_AUTO, scattered,
    CTLTYPE_INT | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, sysctl_scattered, "I",
    "Use a slab whose pages are not contiguous");
