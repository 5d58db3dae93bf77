/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Decides whether the kernel is hidden, and shows user mode's tables the ways
 * into it: the entry text, and the IDT that leads there.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bus.h>
#include <sys/kernel.h>

#include <machine/cpu.h>
#include <machine/intr_machdep.h>
#include <machine/md_var.h>
#include <machine/segments.h>

#include <x86/apicvar.h>

#include <security/cfi/cfi.h>
#include <security/kaiser/kaiser_internal.h>

/* adelie-kaiser.rules puts these in the place of FreeBSD's. */
__typeof(pti_get_default) kaiser_pti_default, kaiser_pti_default_real;
__typeof(lapic_ipi_alloc) kaiser_vector_alloc, kaiser_vector_alloc_real;

bool CFI_SEALED kaiser_enabled = false;

FEATURE(kaiser, "A shadow address space that hides the kernel from user mode");

SYSCTL_NODE(_security, OID_AUTO, kaiser, CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,
    "Hiding the kernel from user mode");
SYSCTL_BOOL(_security_kaiser, OID_AUTO, enabled,
    CTLFLAG_RDTUN | CTLFLAG_NOFETCH, __DEQUALIFY(bool *, &kaiser_enabled), 0,
    "User mode's page tables map only the ways into the kernel");

#ifdef CFI_STATE
#define IDT_RIGHTS 0
#else
#define IDT_RIGHTS KAISER_WRITE

/* FreeBSD's shares its pages with other variables. */
static struct gate_descriptor own_idt[NIDT] __aligned(PAGE_SIZE);
#endif

CTASSERT(NIDT * sizeof(struct gate_descriptor) == PAGE_SIZE);

/* This runs before ifuncs do.  Its caller then reads vm.pmap.pti itself. */
int
kaiser_pti_default(void)
{
	int isolate = 1, wanted = 1;
	bool enabled;

	TUNABLE_INT_FETCH("security.kaiser.enabled", &wanted);
	TUNABLE_INT_FETCH("vm.pmap.pti", &isolate);
	enabled = wanted != 0 && isolate != 0;
	if (!enabled)
		return (kaiser_pti_default_real());
	cfi_write(&kaiser_enabled, &enabled, sizeof(enabled));
#ifndef CFI_STATE
	idt = own_idt;
#endif
	return (1);
}

/* Such an interrupt would be fatal if it came in user mode. */
int
kaiser_vector_alloc(inthand_t *entry)
{
	if (kaiser_enabled &&
	    ((uintptr_t)entry < (uintptr_t)kaiser_text ||
		(uintptr_t)entry >= (uintptr_t)kaiser_etext)) {
		printf("kaiser: a driver's own interrupt entry is hidden from "
		       "user mode; see kaiser(4), or set "
		       "security.kaiser.enabled=0\n");
		return (-1);
	}
	return (kaiser_vector_alloc_real(entry));
}

static void
kaiser_init(void *arg __unused)
{
	if (!kaiser_enabled) {
		printf("kaiser: off, by %s=0; user mode can probe the kernel\n",
		    pti == 0 && testenv("vm.pmap.pti") ?
			"vm.pmap.pti" :
			"security.kaiser.enabled");
		return;
	}
	kaiser_map_init();
	kaiser_share((vm_offset_t)kaiser_text, (vm_offset_t)kaiser_etext,
	    KAISER_EXECUTE, KAISER_TEXT);
	kaiser_share((vm_offset_t)idt, (vm_offset_t)&idt[NIDT], IDT_RIGHTS,
	    KAISER_IDT);
}
/* Once every CPU runs, and before anything else is shared. */
SYSINIT(kaiser, SI_SUB_EXEC - 1, SI_ORDER_FIRST, kaiser_init, NULL);
