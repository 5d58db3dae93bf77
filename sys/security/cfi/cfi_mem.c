/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Keeps mem(4) from the tables.  A write(2) to /dev/mem or /dev/kmem goes
 * through the direct map, and so fails with EFAULT where that is read-only.
 * Only mmap(2) makes a new mapping.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/conf.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>
#include <vm/vm_phys.h>

#include "cfi_state.h"

d_mmap_t cfi_mem_mmap, cfi_mem_mmap_real;

/*
 * Any page that the VM system manages may hold a table later, and a mapping's
 * protection can be raised without our being asked.  So such pages, and those
 * that are read-only already, cannot be mapped at all.
 */
int
cfi_mem_mmap(struct cdev *dev, vm_ooffset_t offset, vm_paddr_t *paddr, int prot,
    vm_memattr_t *memattr)
{
	const uint64_t *entry = NULL;

	if (offset < dmaplimit)
		entry = cfi_alias_leaf(kernel_pmap->pm_pmltop,
		    PHYS_TO_DMAP(offset));
	if (vm_phys_paddr_to_vm_page(offset) != NULL ||
	    (entry != NULL && (*entry & X86_PG_RW) == 0))
		return (EPERM);
	return (cfi_mem_mmap_real(dev, offset, paddr, prot, memattr));
}
