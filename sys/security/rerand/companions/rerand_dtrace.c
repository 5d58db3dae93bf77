/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Linked into dtrace.ko: recognises breakpoints in moved code, walks stacks
 * for stack(), caller and stackdepth, and lets copies use moved memory.  All
 * this runs with interrupts off.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/pcpu.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>

#include <machine/frame.h>

#include "../../compat.h"
#include "../rerand.h"
#include "../rerand_unwind.h"

#define MOST_FRAMES 1024

typedef int invop_t(uintptr_t, struct trapframe *, void **);
invop_t rerand_dtrace_invop, rerand_dtrace_invop_real;
typedef int copycheck_t(uintptr_t, uintptr_t, size_t);
copycheck_t rerand_dtrace_copycheck, rerand_dtrace_copycheck_real;
void rerand_dtrace_stack(uintptr_t *, int, int, uint32_t *);
int rerand_dtrace_depth(int);

/* The breakpoint that each CPU is handling. */
static const struct trapframe *breakpoints[MAXCPU];

int
rerand_dtrace_invop(uintptr_t address, struct trapframe *tf, void **scratch)
{
	int action;

	breakpoints[curcpu] = tf;
	action = rerand_dtrace_invop_real(rerand_fixed_address(address), tf,
	    scratch);
	breakpoints[curcpu] = NULL;
	return (action);
}

/* DTrace only asserts that the kernel's address is in the kernel map. */
int
rerand_dtrace_copycheck(uintptr_t uaddr, uintptr_t kaddr, size_t size)
{
	if (rerand_space_contains(kaddr) && kaddr + size >= kaddr)
		kaddr = kva_layout.km_low;
	return (rerand_dtrace_copycheck_real(uaddr, kaddr, size));
}

/*
 * Finds the first frame to report.  Where there is a trap frame to start from,
 * DTrace's count of its own frames is not needed.
 */
static __always_inline bool
start(struct rerand_unwind *ru, int skip, bool interrupted)
{
	const struct trapframe *tf;

	if (interrupted && (tf = curthread->td_intr_frame) != NULL) {
		rerand_unwind_trap(ru, curthread, tf);
		return (true);
	}
	if ((tf = breakpoints[curcpu]) != NULL) {
		/* It is on a "push %rbp" or a "ret". */
		rerand_unwind_frame(ru, curthread, tf->tf_rip, tf->tf_rbp);
		ru->ru_slot = tf->tf_rsp;
		return (rerand_unwind_step(ru));
	}
	rerand_unwind_here(ru, curthread);
	while (skip-- > 0) {
		if (!rerand_unwind_step(ru))
			return (false);
	}
	return (true);
}

void
rerand_dtrace_stack(uintptr_t *pcs, int room, int frames, uint32_t *interrupted)
{
	struct rerand_unwind ru;
	int count;

	/* This function and its caller come before those that are counted. */
	count = start(&ru, frames + 2, interrupted != NULL) ?
	    rerand_unwind_save(&ru, pcs, room) :
	    0;

	/* Not memset(), which may have a probe. */
	while (count < room)
		((volatile uintptr_t *)pcs)[count++] = 0;
}

int
rerand_dtrace_depth(int frames)
{
	struct rerand_unwind ru;
	int depth;

	if (!start(&ru, frames + 1, false))
		return (0);
	for (depth = 1; depth < MOST_FRAMES && rerand_unwind_step(&ru);)
		depth++;
	return (depth);
}
