/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The table of records that cfi_resume.S keeps, and the two parties that may
 * change a record: DTrace, to skip a load that faulted, and the debugger.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bus.h>
#include <sys/kdb.h>
#include <sys/kernel.h>
#include <sys/malloc.h>
#include <sys/pcpu.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>

#include <machine/cpu.h>
#include <machine/frame.h>
#include <machine/intr_machdep.h>
#include <machine/specialreg.h>
#include <machine/vmparam.h>

#include <security/compat.h>

#include "cfi_state.h"

#define LONGEST_INSTRUCTION 15
#define MOST_THREADS	    (1 << 20)

struct cfi_record {
	uintptr_t frame;
	uintptr_t rip;
};

struct cfi_records {
	const volatile struct cfi_record *table;
	size_t mask; /* its size in bytes, less one record */
};

CTASSERT(sizeof(struct cfi_record) == CFI_RECORD_SIZE);
CTASSERT(offsetof(struct cfi_record, rip) == CFI_RECORD_RIP);
CTASSERT(offsetof(struct cfi_records, mask) == CFI_RECORDS_MASK);
CTASSERT(CFI_CR0_WP == CR0_WP && CFI_CR4_VMXE == CR4_VMXE);
CTASSERT(CFI_KERNBASE == KERNBASE);
CTASSERT(CFI_MSR_GSBASE == MSR_GSBASE);
CTASSERT(CFI_USER_CS == GSEL(GUCODE_SEL, SEL_UPL));
CTASSERT(CFI_USER_SS == GSEL(GUDATA_SEL, SEL_UPL));
CTASSERT(CFI_PC_UCR3 == offsetof(struct pcpu, pc_ucr3));
CTASSERT(CFI_PC_RSP0 == offsetof(struct pcpu, pc_rsp0));
CTASSERT(CFI_PC_PTI_RSP0 == offsetof(struct pcpu, pc_pti_rsp0));
CTASSERT(CFI_TOP_PCPU ==
    sizeof(struct trapframe) - offsetof(struct trapframe, tf_rip));
CTASSERT(CFI_TOP_OTHER == CFI_TOP_PCPU + offsetof(struct nmi_pcpu, __padding));

/* adelie-state.rules has these as numbers. */
CTASSERT(offsetof(struct trapframe, tf_err) == 144);
CTASSERT(offsetof(struct trapframe, tf_rip) == 152);
CTASSERT(CFI_FRAME_FAULT == 1 && CFI_FRAME_BREAKPOINT == 2);

void cfi_frame_violation(uintptr_t taken, uintptr_t target);

static struct cfi_record CFI_SEALED first_records[64] = { { 0, 0 } };
struct cfi_records CFI_SEALED cfi_records = { first_records,
	sizeof(first_records) - CFI_RECORD_SIZE };

FEATURE(cfi_state, "Protection of the processor's privileged state");

/*
 * A thread that is off its CPU holds at most a fault's record and an
 * interrupt's, so there is room for as many threads as memory has stacks.
 */
static void
cfi_records_init(void *arg __unused)
{
	u_long threads = ulmin(physmem / kstack_pages, MOST_THREADS);
	size_t size = 2 * roundup_pow_of_two(threads) * CFI_RECORD_SIZE;
	void *table = kmem_malloc(size, M_WAITOK | M_ZERO);
	struct cfi_records records = { table, size - CFI_RECORD_SIZE };

	cfi_protect_mapped((vm_offset_t)table, (vm_offset_t)table + size,
	    VM_PROT_READ);
	cfi_write(&cfi_records, &records, sizeof(records));
}
/* While there is one CPU and no interrupt, and so no record. */
SYSINIT(cfi_records, SI_SUB_KLD, SI_ORDER_SECOND, cfi_records_init, NULL);

void
cfi_frame_violation(uintptr_t taken, uintptr_t target)
{
	if (taken != 0)
		cfi_state_violation("return to the interrupted code", target,
		    taken);
	else
		cfi_state_violation("exit to user mode", target,
		    (uintptr_t)__builtin_return_address(0));
}

/*
 * Accepts the frame's %rip, if the one that it had before was as recorded.
 * This calls nothing, since DTrace may have put a probe on any function.
 */
static __always_inline void
accept_move(const struct trapframe *frame, uintptr_t before)
{
	uintptr_t key = (uintptr_t)&frame->tf_rip;
	size_t home = (key >> 3) * CFI_RECORD_FACTOR >> CFI_RECORD_SHIFT;

	if (TRAPF_USERMODE(frame) || (uintptr_t)frame->tf_rip == before)
		return;
	for (size_t at = 0; at <= cfi_records.mask; at += CFI_RECORD_SIZE) {
		struct cfi_record *record = __DEQUALIFY(struct cfi_record *,
		    cfi_records.table +
			((home + at) & cfi_records.mask) / CFI_RECORD_SIZE);

		if ((record->frame ^ key) >= CFI_FRAME_KINDS)
			continue;
		if (record->rip == before) {
			register_t interrupts = intr_disable();
			u_long cr0 = rcr0();

			load_cr0(cr0 & ~CR0_WP);
			atomic_store_long(&record->rip, frame->tf_rip);
			load_cr0(cr0);
			intr_restore(interrupts);
		}
		return;
	}
}

/* fbt leaves alone the names that start with "kdb_" or "dtrace_". */
__typeof(kdb_trap) kdb_cfi_trap, kdb_cfi_trap_real;

int
kdb_cfi_trap(int type, int code, struct trapframe *frame)
{
	uintptr_t before = frame->tf_rip;
	int handled = kdb_cfi_trap_real(type, code, frame);

	if (handled)
		accept_move(frame, before);
	return (handled);
}

#ifdef KDTRACE_HOOKS
int dtrace_cfi_trap(int (*)(struct trapframe *, u_int), struct trapframe *,
    u_int);

int
dtrace_cfi_trap(int (*hook)(struct trapframe *, u_int), struct trapframe *frame,
    u_int type)
{
	uintptr_t before = frame->tf_rip;
	int handled = hook(frame, type);

	if (handled && frame->tf_rip - before <= LONGEST_INSTRUCTION)
		accept_move(frame, before);
	return (handled);
}
#endif
