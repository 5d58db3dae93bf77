/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The GDT, the IDT and the LDT that the processor uses are read-only.
 *
 * FreeBSD goes on storing to its own GDTs and LDTs, which become drafts.  Where
 * it would have the processor use one, we copy what may change, and no more:
 *
 *	%fs, %gs, TSS	the base address
 *	LDT entries	those that are not gates and have no privilege
 *
 * So nothing that is stored in a draft gives a way into ring 0.  The IDT has no
 * draft: setidt() is its only writer.  A CPU's GDT and LDT are changed by that
 * CPU, with interrupts off.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/malloc.h>
#include <sys/pcpu.h>
#include <sys/proc.h>
#include <sys/smp.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>

#include <machine/md_var.h>
#include <machine/sysarch.h>

#include <security/compat.h>

#include "cfi_state.h"

/* The bits of a descriptor's first word. */
#define SD_BASE	    0xff0000ffffff0000
#define SD_ACCESSED (1ul << 40)
#define SD_BUSY	    (1ul << 41)
#define SD_SEGMENT  (1ul << 44) /* code or data */
#define SD_USER	    (3ul << 45)
#define SD_PRESENT  (1ul << 47)

#define CALLER ((uintptr_t)__builtin_return_address(0))

CTASSERT(CFI_GDT_ENTRIES == NGDT && CFI_GDTS >= MAXCPU);
CTASSERT(sizeof(struct cfi_gdt) == CFI_GDT_SIZE);
CTASSERT(offsetof(struct cfi_gdt, gdtr) == CFI_GDT_REGISTER);
CTASSERT(NIDT * sizeof(struct gate_descriptor) == CFI_IDT_SIZE);

/* adelie-state.rules puts these in the place of FreeBSD's. */
__typeof(setidt) cfi_setidt;
__typeof(lidt) cfi_lidt;
__typeof(lgdt) cfi_lgdt_first;
__typeof(bare_lgdt) cfi_lgdt;
__typeof(ltr) cfi_ltr;
__typeof(lldt) cfi_lldt;
__typeof(update_gdt_fsbase) cfi_set_fsbase, cfi_set_fsbase_real;
__typeof(update_gdt_gsbase) cfi_set_gsbase, cfi_set_gsbase_real;
__typeof(amd64_set_ldt) cfi_set_ldt, cfi_set_ldt_real;
void cfi_early_fault_start(void);
void cfi_early_fault_end(void);
void cfi_state_switch(void);
void cfi_state_resume(void);

extern const char wrmsr_early_safe_gp_handler[];

static const struct region_descriptor no_idt = { 0, 0 };
static size_t CFI_SEALED ldt_entries = 0;
static bool CFI_SEALED cpus_started = false;

static __always_inline const struct cfi_gdt *
gdt_of(u_int cpu)
{
	return (&cfi_gdts[cpu % CFI_GDTS]);
}

static __always_inline const uint64_t *
own_draft(void)
{
	return ((const uint64_t *)get_pcpu()->pc_gdt);
}

static __always_inline uint64_t
entry(const struct cfi_gdt *gdt, int index)
{
	return (*(const volatile uint64_t *)&gdt->entries[index]);
}

/* This may run before ifuncs do, and so before memset(). */
static void
set_gate(int vector, uintptr_t handler, u_int selector, uint64_t attributes)
{
	uint64_t gate[] = { (handler & 0xffff) | selector << 16 |
		    attributes << 32 | (handler >> 16) << 48,
		handler >> 32 };

	cfi_write(&cfi_idt[(u_int)vector % NIDT], gate, sizeof(gate));
}

static uint64_t
gate_attributes(int type, int dpl, int ist)
{
	return (1 << 15 | (dpl & 3) << 13 | (type & 0x1f) << 8 | (ist & 7));
}

void
cfi_setidt(int vector, alias_for_inthand_t *handler, int type, int dpl, int ist)
{
	/* For those who read the table: the local APIC's driver, and vmm(4). */
	idt = __DECONST(struct gate_descriptor *, cfi_idt);
	set_gate(vector, (uintptr_t)handler, GSEL(GCODE_SEL, SEL_KPL),
	    gate_attributes(type, dpl, ist));
}

static __always_inline void
load_idt(void)
{
	__asm__ __volatile__("lidt cfi_idtr(%%rip)" : : : "memory");
}

void
cfi_lidt(struct region_descriptor *wanted)
{
	/* The last resort of cpu_reset(), which can only stop the machine. */
	if (wanted->rd_limit == 0) {
		__asm__ __volatile__("lidt %c0(%%rip)" : : "i"(&no_idt));
		return;
	}
	if (wanted->rd_base != (uintptr_t)cfi_idt)
		cfi_state_violation("lidt", wanted->rd_base, CALLER);
	load_idt();
}

#if COMPAT_HAS_EARLY_FAULTS
/* Microcode is loaded before there is a GDT of ours, and may be refused. */
void
cfi_early_fault_start(void)
{
	set_gate(IDT_GP, (uintptr_t)wrmsr_early_safe_gp_handler, rcs(),
	    gate_attributes(SDT_SYSTGT, SEL_KPL, 0));
	load_idt();
}

/* The firmware's IDT is writable, so it does not come back. */
void
cfi_early_fault_end(void)
{
	set_gate(IDT_GP, 0, 0, 0);
}
#endif

static void
load_gdt(u_int cpu)
{
	u_long offset = cpu * CFI_GDT_SIZE;

	__asm__ __volatile__("andl %[mask], %k[offset]\n"
			     "lgdt cfi_gdts+%c[gdtr](%[offset])"
	    : [offset] "+r"(offset)
	    : [mask] "i"((CFI_GDTS - 1) * CFI_GDT_SIZE),
	    [gdtr] "i"(CFI_GDT_REGISTER)
	    : "cc", "memory");
}

static void
reload_gdt(const struct region_descriptor *wanted, uintptr_t site)
{
	if (wanted->rd_base != (uintptr_t)gdt_of(curcpu))
		cfi_state_violation("lgdt", wanted->rd_base, site);
	load_gdt(curcpu);
}

void
cfi_lgdt(struct region_descriptor *wanted)
{
	reload_gdt(wanted, CALLER);
}

/* A CPU that is starting has no %gs yet, but its draft lies in its pcpu. */
void
cfi_lgdt_first(struct region_descriptor *wanted)
{
	const uint64_t *draft = (const uint64_t *)(uintptr_t)wanted->rd_base;
	u_int cpu;

	if (cpus_started) {
		reload_gdt(wanted, CALLER);
		return;
	}
	cpu = ((const struct pcpu *)((uintptr_t)draft -
		   offsetof(struct pcpu, pc_gdt)))
		  ->pc_cpuid;
	cfi_write(gdt_of(cpu),
	    entry(gdt_of(0), GCODE_SEL) == 0 ? draft : gdt_of(0)->entries,
	    (GPROC0_SEL + 1) * sizeof(*draft));
	load_gdt(cpu);
}

static __always_inline uint64_t
base_change(const struct cfi_gdt *gdt, const uint64_t *draft, int index)
{
	return ((entry(gdt, index) ^ draft[index]) & SD_BASE);
}

static __always_inline void
follow_bases(const struct cfi_gdt *gdt, const uint64_t *draft)
{
	uint64_t fs = base_change(gdt, draft, GUFS32_SEL);
	uint64_t gs = base_change(gdt, draft, GUGS32_SEL);

	CTASSERT(GUGS32_SEL == GUFS32_SEL + 1);
	if ((fs | gs) != 0) {
		uint64_t both[] = { entry(gdt, GUFS32_SEL) ^ fs,
			entry(gdt, GUGS32_SEL) ^ gs };

		cfi_write(&gdt->entries[GUFS32_SEL], both, sizeof(both));
	}
}

static void
follow_own_bases(void)
{
	register_t interrupts = intr_disable();

	follow_bases(gdt_of(curcpu), own_draft());
	intr_restore(interrupts);
}

void
cfi_set_fsbase(struct thread *td, uint32_t base)
{
	cfi_set_fsbase_real(td, base);
	follow_own_bases();
}

void
cfi_set_gsbase(struct thread *td, uint32_t base)
{
	cfi_set_gsbase_real(td, base);
	follow_own_bases();
}

void
cfi_ltr(u_short selector __unused)
{
	register_t interrupts = intr_disable();
	const struct cfi_gdt *gdt = gdt_of(curcpu);
	const uint64_t *draft = own_draft();
	uint64_t tss[] = { (entry(gdt, GPROC0_SEL) & ~SD_BUSY) ^
		    base_change(gdt, draft, GPROC0_SEL),
		(uint32_t)draft[GPROC0_SEL + 1] };
	bool wp;

	cfi_write(&gdt->entries[GPROC0_SEL], tss, sizeof(tss));

	/* The processor stores the busy bit. */
	wp = disable_wp();
	__asm__ __volatile__("ltr %w0"
	    :
	    : "r"(GSEL(GPROC0_SEL, SEL_KPL))
	    : "memory");
	restore_wp(wp);
	intr_restore(interrupts);
}

/* The processor would store the accessed bit, if it were clear. */
static uint64_t
harmless(uint64_t descriptor)
{
	if ((descriptor & SD_PRESENT) == 0)
		return (descriptor);
	if ((descriptor & (SD_SEGMENT | SD_USER)) != (SD_SEGMENT | SD_USER))
		return (0);
	return (descriptor | SD_ACCESSED);
}

static void
follow_ldt(void *arg __unused)
{
	register_t interrupts = intr_disable();
	const struct proc_ldt *ldt = atomic_load_ptr(&curproc->p_md.md_ldt);
	const uint64_t *copy = atomic_load_ptr(&gdt_of(curcpu)->ldt);
	size_t count = ldt != NULL && copy != NULL ? ldt_entries : 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t wanted = harmless(
		    atomic_load_64((const uint64_t *)ldt->ldt_base + i));

		if (copy[i] != wanted)
			cfi_write(&copy[i], &wanted, sizeof(wanted));
	}
	intr_restore(interrupts);
}

void
cfi_lldt(u_short selector)
{
	if (selector != 0)
		follow_ldt(NULL);
	__asm__ __volatile__("lldt %0" : : "r"(selector) : "memory");
}

int
cfi_set_ldt(struct thread *td, struct i386_ldt_args *args,
    struct user_segment_descriptor *descriptors)
{
	int error = cfi_set_ldt_real(td, args, descriptors);

	if (error == 0)
		smp_rendezvous(NULL, follow_ldt, NULL, NULL);
	return (error);
}

/* From cpu_switch(), once it is on the new thread's stack. */
void
cfi_state_switch(void)
{
	const struct cfi_gdt *gdt = gdt_of(curcpu);
	const uint64_t *draft = own_draft();

	follow_bases(gdt, draft);
	if (__predict_false(base_change(gdt, draft, GPROC0_SEL) != 0 ||
		entry(gdt, GPROC0_SEL + 1) != draft[GPROC0_SEL + 1]))
		cfi_ltr(0);
	if (__predict_false(curproc->p_md.md_ldt != NULL))
		follow_ldt(NULL);
}

/* From resumectx(), once it has a stack. */
void
cfi_state_resume(void)
{
	load_gdt(curcpu);
	cfi_ltr(0);
	cfi_msr_restore();
}

static void
cfi_descriptor_init(void *arg __unused)
{
	size_t entries = max_ldt_segment, each = entries * sizeof(uint64_t);
	size_t size = round_page((mp_maxid + 1) * each);
	vm_offset_t ldts = (vm_offset_t)kmem_malloc(size, M_WAITOK | M_ZERO);
	bool started = true;

	cfi_protect_mapped(ldts, ldts + size, VM_PROT_READ);
	for (u_int cpu = 0; cpu <= mp_maxid; cpu++) {
		struct system_segment_descriptor descriptor = { 0 };
		struct soft_segment_descriptor ldt = {
			.ssd_base = ldts + cpu * each,
			.ssd_limit = each - 1,
			.ssd_type = SDT_SYSLDT,
			.ssd_p = 1,
		};
		uintptr_t base = ldt.ssd_base;

		ssdtosyssd(&ldt, &descriptor);
		cfi_write(&gdt_of(cpu)->entries[GUSERLDT_SEL], &descriptor,
		    sizeof(descriptor));
		cfi_write(&gdt_of(cpu)->ldt, &base, sizeof(base));
	}
	cfi_write(&ldt_entries, &entries, sizeof(entries));
	cfi_write(&cpus_started, &started, sizeof(started));

	cfi_alias_share(ldts, ldts + size, true);
	cfi_alias_share((vm_offset_t)cfi_gdts,
	    (vm_offset_t)&cfi_gdts[mp_maxid + 1], false);
}
/* Once every CPU has its GDT, and before there is a process. */
SYSINIT(cfi_descriptor, SI_SUB_EXEC, SI_ORDER_FIRST, cfi_descriptor_init, NULL);
