/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A readable page below each module that the kernel linker maps.  A guard reads
 * the word before its target, and a function in assembly or in foreign code may
 * start at the module's first byte.  A preloaded module follows another file.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/lock.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/rwlock.h>
#include <sys/sx.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_map.h>
#include <vm/vm_object.h>
#include <vm/vm_page.h>
#include <vm/vm_pager.h>
#include <vm/vm_param.h>

__typeof(vm_map_find) cfi_margin_map;
__typeof(vm_map_remove) cfi_margin_unmap;

int
cfi_margin_map(vm_map_t map, vm_object_t object, vm_ooffset_t offset,
    vm_offset_t *addr, vm_size_t length, vm_offset_t max_addr, int find_space,
    vm_prot_t prot, vm_prot_t max, int cow)
{
	vm_object_t margin;
	vm_offset_t start = *addr;
	int error;

	/* Reserve room for both, and then map each over its part. */
	error = vm_map_find(map, NULL, 0, &start, PAGE_SIZE + length, max_addr,
	    find_space, VM_PROT_NONE, VM_PROT_NONE, MAP_NOFAULT);
	if (error != KERN_SUCCESS)
		return (error);
	*addr = start + PAGE_SIZE;
	margin = vm_pager_allocate(OBJT_PHYS, NULL, PAGE_SIZE, VM_PROT_READ, 0,
	    thread0.td_ucred);
	error = vm_map_fixed(map, margin, 0, start, PAGE_SIZE, VM_PROT_READ,
	    VM_PROT_READ, 0);
	if (error != KERN_SUCCESS)
		vm_object_deallocate(margin);
	else
		error = vm_map_wire(map, start, *addr,
		    VM_MAP_WIRE_SYSTEM | VM_MAP_WIRE_NOHOLES);
	if (error == KERN_SUCCESS)
		error = vm_map_fixed(map, object, offset, *addr, length, prot,
		    max, cow);
	if (error != KERN_SUCCESS)
		cfi_margin_unmap(map, *addr, *addr + length);
	return (error);
}

int
cfi_margin_unmap(vm_map_t map, vm_offset_t start, vm_offset_t end)
{
	return (vm_map_remove(map, start - PAGE_SIZE, end));
}
