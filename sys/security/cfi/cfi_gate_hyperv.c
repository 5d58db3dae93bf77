/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Calls into Hyper-V.  FreeBSD makes them through a pointer, in inline
 * assembly; adelie-tables.rules puts this in their place.
 */

#include <sys/param.h>
#include <sys/systm.h>

#include <vm/vm.h>
#include <vm/pmap.h>

#include "cfi.h"

/* Holds the physical page that Hyper-V overlays with its entry code. */
#define HYPERV_HYPERCALL_MSR 0x40000001

uint64_t cfi_gate_hyperv(volatile void *page, uint64_t control, uint64_t input,
    uint64_t output);

static uintptr_t CFI_SEALED hyperv_entry = 0;

/* The caller's pointer is believed only if the hypervisor agrees with it. */
static void
seal_hyperv_entry(uintptr_t page)
{
	if (vm_guest != VM_GUEST_HV ||
	    pmap_kextract(page) != trunc_page(rdmsr(HYPERV_HYPERCALL_MSR)))
		panic("cfi: %#lx is not Hyper-V's hypercall page", page);
	cfi_write(&hyperv_entry, &page, sizeof(page));
}

uint64_t
cfi_gate_hyperv(volatile void *page, uint64_t control, uint64_t input,
    uint64_t output)
{
	uint64_t status;

	if (__predict_false((uintptr_t)page != hyperv_entry))
		seal_hyperv_entry((uintptr_t)page);
	__asm__ __volatile__("movq %[output], %%r8; call *%c[slot](%%rip)"
	    : "=a"(status), "+c"(control), "+d"(input)
	    : [output] "r"(output), [slot] "i"(&hyperv_entry)
	    : "r8", "r9", "r10", "r11", "cc", "memory");
	return (status);
}
