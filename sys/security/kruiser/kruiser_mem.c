/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Keeps mem(4) from the page identity array.  Reads and writes go through the
 * direct map, and so fail with EFAULT.  Only mmap(2) makes a new mapping.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/conf.h>

#include <security/kruiser/kruiser.h>

d_mmap_t kruiser_mem_mmap, kruiser_mem_mmap_real;

int
kruiser_mem_mmap(struct cdev *dev, vm_ooffset_t offset, vm_paddr_t *paddr,
    int prot, vm_memattr_t *memattr)
{
	if (offset - kruiser_region < kruiser_region_bytes)
		return (EPERM);
	return (kruiser_mem_mmap_real(dev, offset, paddr, prot, memattr));
}
