/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Where capabilities meet the kernel's memory.  adelie-lxfi.rules puts the
 * lxfi_*free functions before the allocators' own, which free(9) also ends in.
 * So whoever frees an object, no principal keeps a right to it.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/mbuf.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/socket.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/uma.h>
#include <vm/vm_extern.h>
#include <vm/vm_page.h>
/* This one depends on those above. */
#include <vm/uma_int.h>

#include <net/vnet.h>

#include "lxfi.h"

MALLOC_DEFINE(M_LXFI, "lxfi", "Principals and capabilities");

__typeof(uma_zfree_arg) lxfi_zfree, lxfi_zfree_real;
__typeof(uma_zfree_smr) lxfi_zfree_smr, lxfi_zfree_smr_real;
__typeof(kmem_free) lxfi_kmem_free, lxfi_kmem_free_real;

void *
lxfi_alloc(size_t size)
{
	if (curthread->td_critnest != 0 ||
	    curthread->td_intr_nesting_level != 0)
		return (NULL);
	return (malloc(size, M_LXFI, M_NOWAIT | M_USE_RESERVE | M_ZERO));
}

void
lxfi_free(void *memory)
{
	free(memory, M_LXFI);
}

/* A module's VNET variable is granted once, and written in each vnet's copy. */
uintptr_t
lxfi_original(uintptr_t address)
{
#ifdef VIMAGE
	if (curvnet != NULL &&
	    address - (uintptr_t)curvnet->vnet_data_mem <
		VNET_STOP - VNET_START)
		return (address - curvnet->vnet_data_base);
#endif
	return (address);
}

/* An item of zone_pack keeps its cluster, which is never freed by itself. */
static __always_inline uintptr_t
cluster(const struct mbuf *m)
{
	return ((uintptr_t)m->m_ext.ext_buf);
}

/* False for nearly every item that the kernel frees. */
static __always_inline bool
may_be_held(uma_zone_t zone, void *item)
{
	uintptr_t base = (uintptr_t)item;

	return (__predict_false(lxfi_tracked(base) ||
	    base % LXFI_PAGE_SIZE + zone->uz_size > LXFI_PAGE_SIZE ||
	    (zone == zone_pack && item != NULL &&
		lxfi_tracked(cluster(item)))));
}

/*
 * The items of a cache zone need not be memory.  This keeps the registers, so
 * that its callers save none.
 */
static __noinline LXFI_RARE void
forget_item(uma_zone_t zone, void *item)
{
	if (item != NULL && (zone->uz_flags & UMA_ZFLAG_CACHE) == 0)
		lxfi_forget((uintptr_t)item, zone->uz_size);
	if (item != NULL && zone == zone_pack)
		lxfi_forget(cluster(item), MCLBYTES);
}

void
lxfi_zfree(uma_zone_t zone, void *item, void *argument)
{
	if (may_be_held(zone, item))
		forget_item(zone, item);
	lxfi_zfree_real(zone, item, argument);
}

void
lxfi_zfree_smr(uma_zone_t zone, void *item)
{
	if (may_be_held(zone, item))
		forget_item(zone, item);
	lxfi_zfree_smr_real(zone, item);
}

void
lxfi_kmem_free(void *memory, vm_size_t size)
{
	lxfi_forget((uintptr_t)memory, round_page(size));
	lxfi_kmem_free_real(memory, size);
}
