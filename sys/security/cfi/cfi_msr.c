/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The MSRs that say where a system call enters the kernel.  The first value
 * that each is given, while the first CPU starts, is sealed, and the processor
 * is only ever given the sealed one.  FreeBSD does not use SYSENTER, so its
 * three are never written.
 */

#include <sys/param.h>
#include <sys/systm.h>

#include <machine/specialreg.h>

#include "cfi_state.h"

#define NMSRS (MSR_SF_MASK - MSR_STAR + 1)

/* The guards before wrmsr have these as numbers. */
CTASSERT(MSR_STAR == 0xc0000081 && NMSRS == 4);
CTASSERT(MSR_SYSENTER_CS_MSR == 0x174 && MSR_SYSENTER_EIP_MSR == 0x176);

__typeof(wrmsr) cfi_wrmsr, cfi_wrmsr_guest, cfi_msr_write;

static uint64_t CFI_SEALED values[NMSRS] = { 0 };

/* In one piece, so that verify can see where the value comes from. */
#define LOAD_CASE(msr)                                                        \
	case (msr):                                                           \
		__asm__ __volatile__("movl %[number], %%ecx\n"                \
				     "movl %c[value](%%rip), %%eax\n"         \
				     "movl %c[value]+4(%%rip), %%edx\n"       \
				     "wrmsr"                                  \
		    :                                                         \
		    :                                                         \
		    [number] "i"(msr), [value] "i"(&values[(msr) - MSR_STAR]) \
		    : "rax", "rcx", "rdx", "memory");                         \
		break;

static void
load(u_int msr)
{
	switch (msr) {
		LOAD_CASE(MSR_STAR)
		LOAD_CASE(MSR_LSTAR)
		LOAD_CASE(MSR_CSTAR)
		LOAD_CASE(MSR_SF_MASK)
	}
}

/* cfi_wrmsr() jumps here with any of the seven. */
void
cfi_msr_write(u_int msr, uint64_t value)
{
	u_int index = msr - MSR_STAR;

	if (index < NMSRS && values[index] == 0)
		cfi_write(&values[index], &value, sizeof(value));
	if (value != (index < NMSRS ? values[index] : 0))
		cfi_state_violation("system-call MSR", value,
		    (uintptr_t)__builtin_return_address(0));
	load(msr);
}

void
cfi_msr_restore(void)
{
	for (u_int msr = MSR_STAR; msr <= MSR_SF_MASK; msr++)
		load(msr);
}
