/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Makes the events that a process cannot: NMIs, a debug trap in the entry code,
 * and a change to user mode's tables.  While loaded, it claims every NMI.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bus.h>
#include <sys/callout.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/module.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/smp.h>
#include <sys/sysctl.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <machine/cpu.h>
#include <machine/frame.h>
#include <machine/intr_machdep.h>
#include <machine/md_var.h>
#include <machine/specialreg.h>

#include <x86/apicvar.h>

#include <security/compat.h>
#include <security/kaiser/kaiser_internal.h>

#include "kaiser_test.h"

#define STORM_PERIOD (SBT_1US * 500)
#define VISITS	     2000
#define DR7_LOCAL_0  1

static volatile struct kaiser_test_state state;
static struct callout storm;

static int
count_nmi(struct trapframe *frame)
{
	if (TRAPF_USERMODE(frame))
		state.user_nmis++;
	else
		state.kernel_nmis++;
	if (!TRAPF_USERMODE(frame) && frame->tf_rsp == 0)
		state.visiting_nmis++;
	if ((int)PCPU_GET(apic_id) != lapic_id())
		state.wrong_cpu++;
	state.nmi_frame = (uintptr_t)frame;
	state.nmi_stack = frame->tf_rsp;
	if (rdr0() == rdmsr(MSR_LSTAR)) {
		load_dr7(rdr7() & ~DR7_LOCAL_0);
		load_dr0(0);
	}
	return (1);
}

static void
send_nmi(int cpu)
{
	lapic_ipi_vectored(IPI_NMI_FIRST, pcpu_find(cpu)->pc_apic_id);
}

static void
own_nmi(void)
{
	uint64_t before = state.kernel_nmis;

	critical_enter();
	send_nmi(curcpu);
	while (state.kernel_nmis == before)
		cpu_spinwait();
	critical_exit();
}

static void
storm_tick(void *arg __unused)
{
	send_nmi(0);
	callout_reset_sbt_on(&storm, STORM_PERIOD, 0, storm_tick, NULL, 1,
	    C_DIRECT_EXEC);
}

static void
visit(void)
{
	for (int i = 0; i < VISITS; i++) {
		critical_enter();
		kaiser_invalidate(PCPU_GET(ucr3), PCPU_GET(kcr3), PAGE_SIZE,
		    64 * PAGE_SIZE);
		critical_exit();
	}
}

/* The entry that maps va, or the first on the way there that is not valid. */
static pt_entry_t *
last_entry(pt_entry_t *table, vm_offset_t va)
{
	for (int shift = la57 ? PML5SHIFT : PML4SHIFT;; shift -= NPTEPGSHIFT) {
		pt_entry_t *entry = &table[(va >> shift) % NPTEPG];

		if (shift == PAGE_SHIFT ||
		    (*entry & (X86_PG_V | X86_PG_PS)) != X86_PG_V)
			return (entry);
		table = (pt_entry_t *)PHYS_TO_DMAP(*entry & PG_FRAME);
	}
}

/* Only the audit is to look, so either of the text's neighbours will do. */
static void
tamper(void)
{
	vm_offset_t va = (vm_offset_t)kaiser_etext;

	if (va % NBPDR == 0)
		va = (vm_offset_t)kaiser_text - PAGE_SIZE;
	*last_entry(PCPU_GET(curpmap)->pm_pmltopu, va) ^= vtophys(va) |
	    X86_PG_V | X86_PG_A;
}

static void
ask_for_vector(void)
{
	state.vector = lapic_ipi_alloc((inthand_t *)(uintptr_t)&state);
	if (state.vector >= 0)
		lapic_ipi_free(state.vector);
}

static uint64_t
note(uintptr_t address)
{
	if ((*last_entry(kernel_pmap->pm_pmltop, address) & X86_PG_G) != 0)
		state.global++;
	return (address);
}

static void
look(void)
{
	uintptr_t here;

	__asm __volatile("leaq 0(%%rip), %0" : "=r"(here));
	state.global = 0;
	state.text = note(here);
	state.data = note((uintptr_t)&state);
	state.stack = note((uintptr_t)__builtin_frame_address(0));
	state.direct = note(PHYS_TO_DMAP(vtophys(&state)));
	state.cr4 = rcr4();
}

static int
sysctl_request(SYSCTL_HANDLER_ARGS)
{
	struct kaiser_test_state copy;
	int error, request;

	if ((error = SYSCTL_IN(req, &request, sizeof(request))) != 0)
		return (error);
	if (req->newptr == NULL)
		return (EINVAL);
	if (request == KAISER_TEST_OWN_NMI)
		own_nmi();
	else if (request == KAISER_TEST_STORM && mp_ncpus > 1)
		storm_tick(NULL);
	else if (request == KAISER_TEST_BREAKPOINT && callout_active(&storm)) {
		load_dr0(rdmsr(MSR_LSTAR));
		load_dr7(rdr7() | DR7_LOCAL_0);
	} else if (request == KAISER_TEST_INVALIDATE && kaiser_enabled)
		visit();
	else if (request == KAISER_TEST_TAMPER && kaiser_enabled)
		tamper();
	else if (request == KAISER_TEST_VECTOR)
		ask_for_vector();
	else if (request != KAISER_TEST_LOOK)
		return (EINVAL);
	look();
	copy = state;
	return (SYSCTL_OUT(req, &copy, sizeof(copy)));
}
SYSCTL_PROC(_debug, OID_AUTO, kaiser_test,
    CTLTYPE_OPAQUE | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_request, "S,kaiser_test_state", "Makes an event, for the tests");

static int
kaiser_test_event(module_t module __unused, int event, void *arg __unused)
{
	switch (event) {
	case MOD_LOAD:
		callout_init(&storm, 1);
		nmi_register_handler(count_nmi);
		return (0);
	case MOD_UNLOAD:
		callout_drain(&storm);
		pause("lastnmi", hz / 10);
		nmi_remove_handler(count_nmi);
		return (0);
	default:
		return (EOPNOTSUPP);
	}
}

static moduledata_t kaiser_test_module = { "kaiser_test", kaiser_test_event,
	NULL };
DECLARE_MODULE(kaiser_test, kaiser_test_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
