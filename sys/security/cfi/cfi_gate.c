/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Calls to code that no table can hold: Xen's, or the kernel's own at
 * its physical address.  adelie-tables.rules puts these in their place.
 */

#include <sys/param.h>
#include <sys/systm.h>

#include <vm/vm.h>
#include <vm/pmap.h>

#include <machine/md_var.h>
#include <machine/specialreg.h>
#include <machine/vmparam.h>

#include "cfi.h"

int cfi_gate_xen(long op, long a1, long a2, long a3, long a4, long a5);
void cfi_gate_la57(const void *trampoline, uint64_t pml5);

extern const char la57_trampoline[];

static uintptr_t CFI_SEALED la57_entry = 0;

/* The slot is filled for this one call, which comes before there is a pmap. */
void
cfi_gate_la57(const void *trampoline, uint64_t pml5)
{
	uintptr_t entry = (uintptr_t)la57_trampoline - KERNSTART + kernphys;

	if ((uintptr_t)trampoline != entry || (rcr4() & CR4_LA57) != 0)
		panic("cfi: %p may not switch paging modes", trampoline);
	cfi_write(&la57_entry, &entry, sizeof(entry));
	__asm__ __volatile__("call *%c[slot](%%rip)"
	    : "+D"(pml5)
	    : [slot] "i"(&la57_entry)
	    : "rax", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "cc",
	    "memory");
	entry = 0;
	cfi_write(&la57_entry, &entry, sizeof(entry));
}

#ifdef XENHVM
/* Xen's page has 128 entries of 32 bytes.  Each gets a direct call. */
#define XEN_CALL(n)                                                          \
	case (n):                                                            \
		__asm__ __volatile__("call hypercall_page + 32 * %c[entry]"  \
		    : "=a"(result), "+D"(a1), "+S"(a2), "+d"(a3), "+r"(r10), \
		    "+r"(r8)                                                 \
		    : [entry] "i"(n)                                         \
		    : "rcx", "r11", "cc", "memory");                         \
		return (result);
#define XEN_CALLS_2(n)	XEN_CALL(n) XEN_CALL((n) + 1)
#define XEN_CALLS_4(n)	XEN_CALLS_2(n) XEN_CALLS_2((n) + 2)
#define XEN_CALLS_8(n)	XEN_CALLS_4(n) XEN_CALLS_4((n) + 4)
#define XEN_CALLS_16(n) XEN_CALLS_8(n) XEN_CALLS_8((n) + 8)
#define XEN_CALLS_32(n) XEN_CALLS_16(n) XEN_CALLS_16((n) + 16)
#define XEN_CALLS_64(n) XEN_CALLS_32(n) XEN_CALLS_32((n) + 32)

int
cfi_gate_xen(long op, long a1, long a2, long a3, long a4, long a5)
{
	register long r10 __asm__("r10") = a4;
	register long r8 __asm__("r8") = a5;
	int result;

	switch (op) {
		XEN_CALLS_64(0)
		XEN_CALLS_64(64)
	default:
		return (-EINVAL);
	}
}
#endif
