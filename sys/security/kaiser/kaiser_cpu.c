/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A struct pcpu points to threads, stacks and moving code, and so may the
 * stacks of NMIs, machine checks, debug traps and double faults.  User mode's
 * tables map none of them.  At the pcpu's address they have a stand-in: a page
 * of the same layout, with only what the way in needs.
 *
 *			kernel's tables		user mode's tables
 *	&__pcpu[n]	the pcpu		the stand-in
 *	its own address	the stand-in		the stand-in
 *
 * The TSS is part of a pcpu, so the tables in force also choose the stacks.
 * Whatever interrupts the kernel proper lands on FreeBSD's hidden ones.  What
 * comes on user mode's tables lands in the stand-in, while the registers hold
 * nothing of the kernel's, and moves to the hidden stack before it calls C.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/pcpu.h>
#include <sys/proc.h>
#include <sys/smp.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_page.h>

#include <machine/frame.h>
#include <machine/md_var.h>
#include <machine/tss.h>

#include <security/kaiser/kaiser_internal.h>

/* The top of an interrupt stack.  FreeBSD's leave the last word 0. */
struct stack_top {
	struct trapframe frame;
	struct pcpu *pcpu;
	struct stack_top *other; /* where the frame moves to, or back to */
};

/* Before it moves, the entry code calls only a few routines in assembly. */
struct landing {
	char room[496];
	struct stack_top top;
};

#define LANDINGS 4

/* They take the place of the pcpu's padding. */
CTASSERT(offsetof(struct pcpu, __pad) + LANDINGS * sizeof(struct landing) <=
    PAGE_SIZE);
CTASSERT(sizeof(struct pcpu) == PAGE_SIZE && sizeof(struct landing) % 16 == 0);

/* kaiser_standin() counts on the trampoline stack's ending at its pointer. */
CTASSERT(offsetof(struct pcpu, pc_pti_stack[PC_PTI_STACK_SZ]) ==
    offsetof(struct pcpu, pc_pti_rsp0));

/* adelie-kaiser.rules has these as numbers. */
CTASSERT(offsetof(struct pcpu, pc_pti_rsp0) == 0x300);
CTASSERT(offsetof(struct pcpu, pc_scratch_rax) == 0x1c8);
CTASSERT(offsetof(struct pcpu, pc_ucr3_load_mask) == 0x478);
CTASSERT(offsetof(struct stack_top, other) == 200);
CTASSERT(sizeof(struct trapframe) == 24 * 8);
CTASSERT(offsetof(struct pcpu, pc_scratch_rsp) == KAISER_PC_SCRATCH_RSP);

void kaiser_activated(struct thread *, pmap_t);
void kaiser_activated_real(struct thread *, pmap_t);

/*
 * After each change of address space.  A page fault now leaves its %cr3 in the
 * real pcpu only if it came on the kernel's tables, which trap() takes for a
 * bug, so the last process's must not stay there.
 */
void
kaiser_activated(struct thread *td, pmap_t pmap)
{
	kaiser_activated_real(td, pmap);
	kaiser_standin()->pc_kcr3 = PCPU_GET(kcr3);
	PCPU_SET(saved_ucr3, 0);
}

/* Returns the stack pointer for the stand-in's TSS, given the real one's. */
static uint64_t
prepare_landing(struct landing *landing, struct pcpu *pc, uint64_t hidden)
{
	landing->top.pcpu = pc;
	landing->top.other = (struct stack_top *)hidden - 1;
	return ((uint64_t)&landing->top.pcpu);
}

static struct pcpu *
new_standin(struct pcpu *pc)
{
	/* The page below stays unmapped. */
	vm_offset_t va = kva_alloc(2 * PAGE_SIZE) + PAGE_SIZE;
	struct pcpu *standin = (struct pcpu *)va;
	struct landing *landings = (struct landing *)(standin + 1) - LANDINGS;
	const struct amd64tss *real = &pc->pc_common_tss;
	struct amd64tss *tss = &standin->pc_common_tss;
	vm_page_t m = vm_page_alloc_noobj_domain(pc->pc_domain,
	    VM_ALLOC_WIRED | VM_ALLOC_ZERO);

	if (m == NULL)
		m = vm_page_alloc_noobj(
		    VM_ALLOC_WIRED | VM_ALLOC_ZERO | VM_ALLOC_WAITOK);
	pmap_qenter(va, &m, 1);

	/* pc_ucr3 stays 0: the entry code asks only whether there is one. */
	standin->pc_pti_rsp0 = (register_t)&standin->pc_pti_rsp0;
	tss->tss_rsp0 = standin->pc_pti_rsp0;
	tss->tss_ist1 = prepare_landing(&landings[0], pc, real->tss_ist1);
	tss->tss_ist2 = prepare_landing(&landings[1], pc, real->tss_ist2);
	tss->tss_ist3 = prepare_landing(&landings[2], pc, real->tss_ist3);
	tss->tss_ist4 = prepare_landing(&landings[3], pc, real->tss_ist4);
	tss->tss_iobase = real->tss_iobase;

	kaiser_share(va, va + PAGE_SIZE, KAISER_WRITE, KAISER_STACKS);
	kaiser_map((vm_offset_t)pc, va, PAGE_SIZE, KAISER_WRITE, KAISER_PCPU);
	return (standin);
}

#ifndef CFI_STATE
/* The GDT is in the pcpu too, and must be the same on both tables. */
static void
move_gdt(void *arg __unused)
{
	struct user_segment_descriptor *gdt = kaiser_standin()->pc_gdt;
	struct region_descriptor gdtr = { NGDT * sizeof(*gdt) - 1,
		(uintptr_t)gdt };

	memcpy(gdt, get_pcpu()->pc_gdt, NGDT * sizeof(*gdt));
	PCPU_SET(fs32p, &gdt[GUFS32_SEL]);
	PCPU_SET(gs32p, &gdt[GUGS32_SEL]);
	PCPU_SET(tss, (struct system_segment_descriptor *)&gdt[GPROC0_SEL]);
	PCPU_SET(ldt, (struct system_segment_descriptor *)&gdt[GUSERLDT_SEL]);
	bare_lgdt(&gdtr);
}
#endif

static void
kaiser_cpu_init(void *arg __unused)
{
	int cpu;

	if (!kaiser_enabled)
		return;
	CPU_FOREACH (cpu) {
		struct pcpu *pc = pcpu_find(cpu);

		pc->pc_pti_rsp0 = new_standin(pc)->pc_pti_rsp0;
	}
#ifndef CFI_STATE
	smp_rendezvous(NULL, move_gdt, NULL, NULL);
#endif
}
/* No CPU has yet been in an address space that has tables for user mode. */
SYSINIT(kaiser_cpu, SI_SUB_EXEC - 1, SI_ORDER_SECOND, kaiser_cpu_init, NULL);
