/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The notes that "kldrerand dump" reads from a crash dump.
 *
 * A debugger sees only the kernel map of a minidump, and knows no keys.  So
 * just before a dump the kernel writes down where that map has each module, and
 * the backtrace of every thread that is inside moved code.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/conf.h>
#include <sys/kdb.h>
#include <sys/kernel.h>
#include <sys/kerneldump.h>
#include <sys/linker.h>
#include <sys/lock.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/sbuf.h>
#include <sys/sx.h>

#include <machine/pcb.h>

#include <security/compat.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_unwind.h>

#define MOST_FRAMES 64
#define NAME_SIZE   128

__typeof(doadump) rerand_dump_crash, rerand_dump_crash_real;
__typeof(livedump_start_vnode) rerand_dump_live, rerand_dump_live_real;

/* RERAND_DUMP_SYMBOL.  Notes that do not fit are cut off. */
extern char rerand_dump_text[RERAND_DUMP_SIZE];
char rerand_dump_text[RERAND_DUMP_SIZE];

static struct sx live_lock;
SX_SYSINIT(rerand_dump, &live_lock, "rerand dump");

static int
note_file(linker_file_t lf, void *notes)
{
	if (lf != linker_kernel_file)
		sbuf_printf(notes, "  %s at %p, %#zx bytes, also at %#lx\n",
		    lf->filename, lf->address, lf->size,
		    (u_long)rerand_linked_address(lf));
	return (0);
}

/* Returns how many frames there are, or 0 if they are of no interest. */
static int
walk(struct thread *td, uintptr_t *pcs)
{
	struct rerand_unwind ru;
	const struct pcb *pcb;
	bool wanted;
	int count;

	wanted = td == curthread;
	if (wanted)
		rerand_unwind_here(&ru, NULL);
	else if (TD_IS_INHIBITED(td) || TD_ON_RUNQ(td) ||
	    (TD_IS_RUNNING(td) && SCHEDULER_STOPPED())) {
		pcb = kdb_thr_ctx(td);
		rerand_unwind_frame(&ru, TD_IS_RUNNING(td) ? NULL : td,
		    pcb->pcb_rip, pcb->pcb_rbp);
	} else
		return (0);

	count = 0;
	do {
		pcs[count] = rerand_fixed_address(ru.ru_pc);
		wanted |= pcs[count] != ru.ru_pc;
	} while (++count < MOST_FRAMES && rerand_unwind_step(&ru));
	return (wanted ? count : 0);
}

static void
note_thread(struct sbuf *notes, struct thread *td)
{
	uintptr_t pcs[MOST_FRAMES];
	char name[NAME_SIZE];
	long offset;
	int count;

	thread_lock(td);
	count = walk(td, pcs);
	thread_unlock(td);
	if (count > 0)
		sbuf_printf(notes, "\nThread %d, pid %d (%s)%s:\n", td->td_tid,
		    td->td_proc->p_pid, td->td_name,
		    td == curthread ? ", which is dumping" : "");
	for (int i = 0; i < count; i++) {
		sbuf_printf(notes, "  #%d %#lx", i, pcs[i]);
		if (linker_ddb_search_symbol_name((caddr_t)pcs[i], name,
			sizeof(name), &offset) == 0)
			sbuf_printf(notes, " at %s+%#lx", name, offset);
		sbuf_putc(notes, '\n');
	}
}

/* After a panic, and in the debugger, taking a lock does nothing. */
static void
write_notes(void)
{
	struct sbuf notes;
	struct proc *p;
	struct thread *td;

	sbuf_new(&notes, rerand_dump_text, RERAND_DUMP_SIZE, SBUF_FIXEDLEN);
	sbuf_cat(&notes, RERAND_DUMP_TITLE);
	linker_file_foreach(note_file, &notes);

	PROC_LOCK(curproc);
	note_thread(&notes, curthread);
	PROC_UNLOCK(curproc);
	sx_slock(&allproc_lock);
	FOREACH_PROC_IN_SYSTEM(p)
	{
		PROC_LOCK(p);
		FOREACH_THREAD_IN_PROC(p, td)
		{
			if (p->p_state == PRS_NORMAL && td != curthread)
				note_thread(&notes, td);
		}
		PROC_UNLOCK(p);
	}
	sx_sunlock(&allproc_lock);
	sbuf_finish(&notes);
}

int
rerand_dump_crash(boolean_t textdump)
{
	static bool writing;

	/* If damaged memory makes the notes fault, the second panic dumps. */
	if (!writing && !dumping && SCHEDULER_STOPPED()) {
		writing = true;
		write_notes();
		writing = false;
	}
	return (rerand_dump_crash_real(textdump));
}

int
rerand_dump_live(compat_dump_file_t file, int flags, uint8_t compression)
{
	int error;

	if (!sx_try_xlock(&live_lock))
		return (EBUSY);

	/* The search for a symbol takes no lock against unloading. */
	error = linker_kldload_busy(LINKER_UB_UNLOCK);
	if (error == 0) {
		write_notes();
		linker_kldload_unbusy(0);
		error = rerand_dump_live_real(file, flags, compression);
	}
	sx_xunlock(&live_lock);
	return (error);
}
