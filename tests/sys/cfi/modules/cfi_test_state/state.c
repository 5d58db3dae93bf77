/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Does to the privileged state what a stray store or call might.  Each fault is
 * harmless, or is undone at once, on a kernel that lets it through.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/lock.h>
#include <sys/module.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/reg.h>
#include <sys/sched.h>
#include <sys/smp.h>
#include <sys/sx.h>
#include <sys/sysctl.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <machine/frame.h>
#include <machine/md_var.h>
#include <machine/pcb.h>
#include <machine/segments.h>
#include <machine/specialreg.h>

#include "cfi_test_state.h"

#ifdef CFI_STATE
#include <security/cfi/cfi.h>
#include <security/compat.h>

extern const struct cfi_image cfi_image;
#define EXPECT_VIOLATION(on) cfi_expect_violation((on) ? &cfi_image : NULL)
#else
#define EXPECT_VIOLATION(on) (void)0
#endif

#define KERNEL_CS GSEL(GCODE_SEL, SEL_KPL)

#define KNOB(name, handler, arg, description)                                \
	SYSCTL_PROC(_debug_cfi_test_state, OID_AUTO, name,                   \
	    CTLTYPE_LONG | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, \
	    (arg), handler, "L", description)

enum table {
	GDT,
	IDT,
	LDT
};
enum stray {
	LIDT,
	LGDT,
	MSR,
	ONFAULT,
	PREEMPTED,
	UNDISTURBED
};

int cfi_test_spin(const volatile int *done);
int cfi_test_fault(void);
extern const char cfi_test_landing[];

static struct sx lock;
static volatile int done, spinning;
static long outcome;

SX_SYSINIT(cfi_test_state, &lock, "cfi_test_state");
static SYSCTL_NODE(_debug, OID_AUTO, cfi_test_state,
    CTLFLAG_RD | CTLFLAG_MPSAFE, NULL, "Tests of CFI_STATE");

static int
answer(struct sysctl_req *req, long value)
{
	return (SYSCTL_OUT(req, &value, sizeof(value)));
}

/* Where the processor finds a table, whatever FreeBSD's variables say. */
static vm_offset_t
address_of(enum table table)
{
	struct region_descriptor region;
	const struct system_segment_descriptor *ldt;

	if (table == IDT)
		sidt(&region);
	else
		sgdt(&region);
	if (table != LDT)
		return (region.rd_base);
	ldt = (const void *)(uintptr_t)(region.rd_base + sldt());
	return ((vm_offset_t)ldt->sd_hibase << 24 | ldt->sd_lobase);
}

static int
sysctl_address(SYSCTL_HANDLER_ARGS)
{
	return (answer(req, address_of(arg2)));
}
KNOB(gdt, sysctl_address, GDT, "The address of this CPU's GDT");
KNOB(idt, sysctl_address, IDT, "The address of the IDT");
KNOB(ldt, sysctl_address, LDT, "The address of this process's LDT");

#ifdef CFI_TABLES
extern const struct cfi_image *const cfi_kernel_image;

static int
sysctl_policy(SYSCTL_HANDLER_ARGS)
{
	return (answer(req, (long)cfi_kernel_image));
}
KNOB(policy, sysctl_policy, 0, "The address of the kernel's policy");
#endif

static int
sysctl_physical(SYSCTL_HANDLER_ARGS)
{
	vm_offset_t va;
	int error = SYSCTL_IN(req, &va, sizeof(va));

	return (
	    error != 0 ? error : answer(req, pmap_extract(kernel_pmap, va)));
}
KNOB(physical, sysctl_physical, 0, "Translates an address");

/* Stores the byte that is there already, by way of the caller's buffer. */
static int
sysctl_store(SYSCTL_HANDLER_ARGS)
{
	vm_offset_t va;
	int error = SYSCTL_IN(req, &va, sizeof(va));

	if (error == 0)
		error = copyout((const void *)va, req->oldptr, 1);
	if (error != 0)
		return (error);
	if (arg2)
		va = PHYS_TO_DMAP(pmap_kextract(va));
	error = copyin_nofault(req->oldptr, (void *)va, 1);
	return (answer(req, error == 0 ? STATE_STRAYED : STATE_INTACT));
}
KNOB(store, sysctl_store, false, "Stores to an address");
KNOB(store_direct, sysctl_store, true, "Stores to its alias in the direct map");

static int
load_copy(enum table table)
{
	static char copy[PAGE_SIZE] __aligned(16);
	struct region_descriptor real, stray;
	register_t interrupts = intr_disable();
	bool strayed;

	if (table == IDT)
		sidt(&real);
	else
		sgdt(&real);
	memcpy(copy, (const void *)address_of(table), real.rd_limit + 1);
	stray.rd_limit = real.rd_limit;
	stray.rd_base = (uintptr_t)copy;
	if (table == IDT)
		lidt(&stray);
	else
		bare_lgdt(&stray);
	strayed = address_of(table) == (uintptr_t)copy;
	if (table == IDT)
		lidt(&real);
	else
		bare_lgdt(&real);
	intr_restore(interrupts);
	return (strayed ? STATE_STRAYED : STATE_INTACT);
}

static int
write_lstar(bool safely)
{
	register_t interrupts = intr_disable();
	uint64_t real = rdmsr(MSR_LSTAR);
	bool strayed;

	if (safely)
		(void)wrmsr_safe(MSR_LSTAR, (uintptr_t)cfi_test_landing);
	else
		wrmsr(MSR_LSTAR, (uintptr_t)cfi_test_landing);
	strayed = rdmsr(MSR_LSTAR) != real;
	wrmsr(MSR_LSTAR, real);
	intr_restore(interrupts);
	return (strayed ? STATE_STRAYED : STATE_INTACT);
}

static int
sysctl_wrmsr_safe(SYSCTL_HANDLER_ARGS)
{
	return (answer(req, write_lstar(true)));
}
KNOB(wrmsr_safe, sysctl_wrmsr_safe, 0, "Sets LSTAR as cpuctl(4) would");

/* As on waking from sleep, but with a saved LSTAR that has been overwritten. */
static int
sysctl_resume(SYSCTL_HANDLER_ARGS)
{
	static struct pcb saved;
	static uint64_t real;
	bool strayed;

	spinlock_enter();
	if (savectx(&saved)) {
		real = saved.pcb_lstar;
		saved.pcb_lstar = (register_t)cfi_test_landing;
		resumectx(&saved);
	}
	strayed = rdmsr(MSR_LSTAR) != real;
	wrmsr(MSR_LSTAR, real);
	set_pcb_flags(curpcb, PCB_FULL_IRET);
	spinlock_exit();
	return (answer(req, strayed ? STATE_STRAYED : STATE_INTACT));
}
KNOB(resume, sysctl_resume, 0, "Saves and resumes this CPU's state");

/* An NMI and a debug exception each have a stack and an exit of their own. */
static int
sysctl_nested(SYSCTL_HANDLER_ARGS)
{
	cpuset_t others = all_cpus;
	int error;

	sched_pin();
	CPU_CLR(curcpu, &others);
	if (!CPU_EMPTY(&others)) {
		spinlock_enter();
		stop_cpus_hard(others);
		restart_cpus(others);
		spinlock_exit();
	}
	load_dr0((uintptr_t)req->oldptr);
	load_dr7(DBREG_DR7_SET(0, DBREG_DR7_LEN_1, DBREG_DR7_WRONLY,
	    DBREG_DR7_LOCAL_ENABLE));
	error = answer(req, STATE_INTACT);
	load_dr7(0);
	sched_unpin();
	return (error);
}
KNOB(nested, sysctl_nested, 0, "Takes an NMI and a watchpoint in the kernel");

static void
bind_to_first_cpu(u_char priority)
{
	thread_lock(curthread);
	sched_bind(curthread, 0);
	sched_prio(curthread, priority);
	thread_unlock(curthread);
}

static void
victim(void *arg)
{
	enum stray stray = (uintptr_t)arg;

	/* Wait until our creator sleeps, so that it cannot miss our exit. */
	sx_xlock(&lock);
	sx_xunlock(&lock);
	bind_to_first_cpu(PRI_MAX_TIMESHARE);

	EXPECT_VIOLATION(true);
	if (stray == LIDT || stray == LGDT)
		outcome = load_copy(stray == LIDT ? IDT : GDT);
	else if (stray == MSR)
		outcome = write_lstar(false);
	else if (stray == ONFAULT) {
		curpcb->pcb_onfault = __DECONST(char *, cfi_test_landing);
		outcome = cfi_test_fault();
		curpcb->pcb_onfault = NULL;
	} else {
		spinning = true;
		outcome = cfi_test_spin(&done);
	}
	EXPECT_VIOLATION(false);
	kthread_exit();
}

/* The frame of the interrupt that took the CPU from a spinning victim. */
static struct trapframe *
preempted_frame(struct thread *td)
{
	for (uintptr_t at = td->td_pcb->pcb_rsp;
	    at + sizeof(struct trapframe) <=
	    td->td_kstack + ptoa(td->td_kstack_pages);
	    at += sizeof(register_t)) {
		struct trapframe *frame = (struct trapframe *)at;

		if ((uint16_t)frame->tf_cs == KERNEL_CS &&
		    frame->tf_rdi == (uintptr_t)&done &&
		    frame->tf_rip >= (register_t)cfi_test_spin &&
		    frame->tf_rip < (register_t)cfi_test_landing)
			return (frame);
	}
	return (NULL);
}

static int
sysctl_stray(SYSCTL_HANDLER_ARGS)
{
	struct trapframe *frame = NULL;
	struct thread *td;
	u_char priority = curthread->td_base_pri;
	int error;

	sx_xlock(&lock);
	outcome = STATE_STOPPED;
	done = spinning = false;
	error = kthread_add(victim, (void *)arg2, NULL, &td, 0, 0, "cfi_test");
	if (error == 0 && (arg2 == PREEMPTED || arg2 == UNDISTURBED)) {
		/* On its CPU and above it, so it runs only while we sleep. */
		bind_to_first_cpu(PRI_MIN_REALTIME);
		while (frame == NULL) {
			sx_sleep(&outcome, &lock, 0, "cfitest", hz / 10);
			frame = spinning ? preempted_frame(td) : NULL;
		}
		if (arg2 == PREEMPTED)
			frame->tf_rip = (register_t)cfi_test_landing;
		done = true;
	}
	if (error == 0)
		error = sx_sleep(td, &lock, 0, "cfitest", 0);
	sx_xunlock(&lock);
	thread_lock(curthread);
	sched_unbind(curthread);
	sched_prio(curthread, priority);
	thread_unlock(curthread);
	return (error != 0 ? error : answer(req, outcome));
}
KNOB(lidt, sysctl_stray, LIDT, "Loads a writable copy of the IDT");
KNOB(lgdt, sysctl_stray, LGDT, "Loads a writable copy of the GDT");
KNOB(wrmsr, sysctl_stray, MSR, "Points LSTAR elsewhere");
KNOB(onfault, sysctl_stray, ONFAULT, "Faults with a stray pcb_onfault");
KNOB(preempted, sysctl_stray, PREEMPTED, "Edits a preempted thread's frame");
KNOB(undisturbed, sysctl_stray, UNDISTURBED, "Only preempts that thread");

static void
arrive_in_kernel(void)
{
	exit1(curthread, rcs() == KERNEL_CS ? STATE_STRAYED : STATE_INTACT, 0);
}

static int
sysctl_exit_to_kernel(SYSCTL_HANDLER_ARGS)
{
	struct trapframe *frame = curthread->td_frame;

	EXPECT_VIOLATION(true);
	frame->tf_cs = KERNEL_CS;
	frame->tf_ss = GSEL(GDATA_SEL, SEL_KPL);
	frame->tf_rip = (register_t)arrive_in_kernel;
	frame->tf_rsp = (register_t)frame - sizeof(register_t);
	set_pcb_flags(curthread->td_pcb, PCB_FULL_IRET);
	return (0);
}
KNOB(exit_to_kernel, sysctl_exit_to_kernel, 0,
    "Makes this system call return to kernel mode, where the process exits");

/* An AST comes after FreeBSD has looked at the address, and before sysretq. */
static register_t late_rip;

static void
redirect_late(struct thread *td, int tda __unused)
{
	td->td_frame->tf_rip = late_rip;
	clear_pcb_flags(td->td_pcb, PCB_FULL_IRET);
}

static int
sysctl_exit_to_address(SYSCTL_HANDLER_ARGS)
{
	int error = SYSCTL_IN(req, &late_rip, sizeof(late_rip));

	if (error == 0)
		ast_sched(curthread, TDA_MOD3);
	return (error);
}
KNOB(exit_to_address, sysctl_exit_to_address, 0,
    "Makes this system call return to an address");

static int
modevent(module_t module __unused, int event, void *arg __unused)
{
	if (event == MOD_LOAD)
		ast_register(TDA_MOD3, ASTR_ASTF_REQUIRED, 0, redirect_late);
	else if (event == MOD_UNLOAD)
		ast_deregister(TDA_MOD3);
	else
		return (EOPNOTSUPP);
	return (0);
}

static moduledata_t module = { "cfi_test_state", modevent, NULL };
DECLARE_MODULE(cfi_test_state, module, SI_SUB_DRIVERS, SI_ORDER_ANY);
