/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the C, the assembly and the tool of "options CFI_STATE" share; see
 * cfi_state(4).  adelie-state.rules says where FreeBSD's code calls each part.
 */

#ifndef _SECURITY_CFI_CFI_STATE_H_
#define _SECURITY_CFI_CFI_STATE_H_

/* The NOP that a recovery point starts with.  No call's index is odd. */
#define CFI_RECOVERY_MARKER 0x5e71c0f300841f0f

/* Why a frame was made, in the low bits of its address.  0 is an interrupt. */
#define CFI_FRAME_FAULT	     1 /* may go on at a recovery point */
#define CFI_FRAME_BREAKPOINT 2 /* may go on where the tracer says */
#define CFI_FRAME_KINDS	     8

#define CFI_RECORD_SIZE	   16
#define CFI_RECORD_RIP	   8
#define CFI_RECORDS_MASK   8
#define CFI_RECORD_FACTOR  0x61c88647
#define CFI_RECORD_SHIFT   24
#define CFI_PROBE_DISTANCE 16 /* by which DTrace moves a frame down */

/* A GDT for each possible CPU, with the operand of its lgdt. */
#define CFI_GDTS	 1024
#define CFI_GDT_SIZE	 128
#define CFI_GDT_ENTRIES	 13
#define CFI_GDT_REGISTER 112
#define CFI_IDT_SIZE	 4096

/* FreeBSD's, for assembly.  cfi_frame.c asserts each. */
#define CFI_CR0_WP	0x10000
#define CFI_CR4_VMXE	0x2000
#define CFI_KERNBASE	0xffffffff80000000
#define CFI_MSR_GSBASE	0xc0000101
#define CFI_USER_CS	0x43
#define CFI_USER_SS	0x3b
#define CFI_PC_UCR3	0x1a8
#define CFI_PC_RSP0	0x1b8
#define CFI_PC_PTI_RSP0 0x300

/* From the processor's frame to the two words that top an interrupt stack. */
#define CFI_TOP_PCPU  40
#define CFI_TOP_OTHER 48

#if defined(_KERNEL) && !defined(__ASSEMBLER__)

#include "cfi_internal.h"

#include <machine/segments.h>

struct cfi_gdt {
	uint64_t entries[CFI_GDT_ENTRIES];
	const uint64_t *ldt; /* this CPU's copy of the current process's */
	struct region_descriptor gdtr;
} __aligned(CFI_GDT_SIZE);

/* cfi_state_support.S */
extern const struct cfi_gdt cfi_gdts[CFI_GDTS];
extern const struct gate_descriptor cfi_idt[];

/* cfi_alias.c: the entry below a top-level table that maps va, or NULL. */
uint64_t *cfi_alias_leaf(uint64_t *table, vm_offset_t va);

/* Lets the processor read the GDTs or LDTs in user mode too.  Only at boot. */
void cfi_alias_share(vm_offset_t start, vm_offset_t end, bool ldts);

/* cfi_msr.c: gives the system-call MSRs their values again. */
void cfi_msr_restore(void);

/*
 * cfi_violation.c: "cfi: WHAT in SITE may not reach TARGET".  If this returns,
 * enforcement is off.
 */
void cfi_state_violation(const char *what, uintptr_t target, uintptr_t site);

#endif /* _KERNEL && !__ASSEMBLER__ */
#endif /* !_SECURITY_CFI_CFI_STATE_H_ */
