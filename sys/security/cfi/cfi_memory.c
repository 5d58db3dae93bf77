/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Memory with no writable mapping, the direct map included.  It is changed by
 * lifting write protection on one CPU, which no other CPU can take advantage
 * of.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/malloc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_pageout.h>

#include <machine/cpu.h>
#include <machine/md_var.h>

#include "cfi_internal.h"

void
cfi_write(const volatile void *dst, const void *src, size_t len)
{
	uintptr_t to = (uintptr_t)dst;
	const char *from = src;
	register_t interrupts;
	bool wp;

	interrupts = intr_disable();
	wp = disable_wp();
	while (len > 0) {
		size_t step = 1;

		if (len >= sizeof(uint64_t) && to % sizeof(uint64_t) == 0) {
			step = sizeof(uint64_t);
			*(volatile uint64_t *)to = *(const uint64_t *)from;
		} else
			*(volatile char *)to = *from;
		to += step;
		from += step;
		len -= step;
	}
	restore_wp(wp);
	intr_restore(interrupts);
}

int
cfi_protect(vm_offset_t addr, vm_size_t size, vm_prot_t prot)
{
	int error;

	/* Splitting a large page of the direct map takes a page table. */
	while ((error = pmap_change_prot(addr, size, prot)) == ENOMEM)
		vm_wait(NULL);
	return (error);
}

void
cfi_protect_mapped(vm_offset_t start, vm_offset_t end, vm_prot_t prot)
{
	int error = cfi_protect(start, end - start, prot);

	if (error != 0)
		panic("cfi: cannot protect %#lx-%#lx: error %d", start, end,
		    error);
}

/*
 * FreeBSD protects the direct map's view of the kernel only where that map is
 * made of 1 GB pages.  The kernel's own mapping keeps the protection it has.
 */
static void
cfi_protect_kernel(void *arg __unused)
{
	vm_offset_t rodata = round_2mpage((vm_offset_t)etext);
	vm_offset_t data = trunc_2mpage((vm_offset_t)brwsection);

	cfi_protect_mapped(trunc_2mpage((vm_offset_t)btext), rodata,
	    VM_PROT_READ | VM_PROT_EXECUTE);
	if (rodata < data)
		cfi_protect_mapped(rodata, data, VM_PROT_READ);
}
SYSINIT(cfi_protect_kernel, SI_SUB_KLD, SI_ORDER_FIRST, cfi_protect_kernel,
    NULL);
