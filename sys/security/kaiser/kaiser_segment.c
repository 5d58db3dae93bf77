/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What a process may ask the processor to read: an LDT, or a TSS of its own
 * with a bitmap of I/O ports.
 *
 * Such a TSS names the stacks, so like a pcpu it has a stand-in, for its first
 * page.  That follows the thread from CPU to CPU.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/malloc.h>
#include <sys/pcpu.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>

#include <machine/pcb.h>
#include <machine/segments.h>
#include <machine/sysarch.h>
#include <machine/tss.h>

#include <security/kaiser/kaiser_internal.h>

/* Nothing runs in ring 2, so its stack pointer can name the stand-in. */
#define STANDIN(tss) ((struct amd64tss *)(tss)->tss_rsp2)

/* adelie-kaiser.rules puts these in the place of FreeBSD's. */
__typeof(pmap_pti_add_kva) kaiser_ldt_add, kaiser_tss_add;
__typeof(amd64_set_ioperm) kaiser_set_ports, kaiser_set_ports_real;
void kaiser_tss_free(struct thread *), kaiser_tss_free_real(struct thread *);
void kaiser_tss_leave(void), kaiser_tss_arrive(void);

/* And it has these as numbers. */
CTASSERT(offsetof(struct amd64tss, tss_ist1) == 36);
CTASSERT(offsetof(struct amd64tss, tss_ist4) == 60);

void
kaiser_ldt_add(vm_offset_t start, vm_offset_t end, bool execute)
{
	if (!kaiser_enabled) {
		pmap_pti_add_kva(start, end, execute);
		return;
	}
	/* Otherwise this is only a draft, which the processor does not read. */
#ifndef CFI_STATE
	kaiser_map(start, start, end - start, KAISER_WRITE, KAISER_LDT);
#endif
}

/* FreeBSD leaves what was there before in the rest of the last page. */
void
kaiser_tss_add(vm_offset_t start, vm_offset_t end, bool execute)
{
	if (!kaiser_enabled) {
		pmap_pti_add_kva(start, end, execute);
		return;
	}
	bzero((void *)start, end - start);
	start += PAGE_SIZE;
	kaiser_map(start, start, end - start, 0, KAISER_PORTS);
}

/* From cpu_switch(), before it lets go of the old thread. */
void
kaiser_tss_leave(void)
{
	struct amd64tss *common = PCPU_PTR(common_tss);
	struct system_segment_descriptor *descriptor = PCPU_GET(tss);

	if (__predict_true(PCPU_GET(tssp) == common))
		return;
	descriptor->sd_lobase = (uintptr_t)common;
	descriptor->sd_hibase = (uintptr_t)common >> 24;
	descriptor->sd_type = SDT_SYSTSS;
	ltr(GSEL(GPROC0_SEL, SEL_KPL));
	PCPU_SET(tssp, common);
}

/* From cpu_switch(), once it is on the new thread's stack. */
void
kaiser_tss_arrive(void)
{
	const struct amd64tss *tss = PCPU_GET(curpcb)->pcb_tssp;

	if (__predict_false(tss != NULL) && STANDIN(tss) != NULL) {
		*STANDIN(tss) = kaiser_standin()->pc_common_tss;
		STANDIN(tss)->tss_iobase = tss->tss_iobase;
	}
}

int
kaiser_set_ports(struct thread *td, struct i386_ioperm_args *args)
{
	int error = kaiser_set_ports_real(td, args);
	struct amd64tss *tss = td->td_pcb->pcb_tssp;

	if (!kaiser_enabled || tss == NULL)
		return (error);
	if (STANDIN(tss) == NULL) {
		struct amd64tss *standin = kmem_malloc(PAGE_SIZE,
		    M_WAITOK | M_ZERO);

		kaiser_map((vm_offset_t)tss, (vm_offset_t)standin, PAGE_SIZE, 0,
		    KAISER_PORTS);
		critical_enter();
		tss->tss_rsp2 = (uintptr_t)standin;
		kaiser_tss_arrive();
		critical_exit();
	}
	memcpy(STANDIN(tss) + 1, tss + 1, PAGE_SIZE - sizeof(*tss));
	return (error);
}

/* FreeBSD's own takes the pages out of user mode's tables. */
void
kaiser_tss_free(struct thread *td)
{
	const struct amd64tss *tss = td->td_pcb->pcb_tssp;
	struct amd64tss *standin = tss != NULL ? STANDIN(tss) : NULL;

	kaiser_tss_free_real(td);
	if (standin != NULL)
		kmem_free(standin, PAGE_SIZE);
}
