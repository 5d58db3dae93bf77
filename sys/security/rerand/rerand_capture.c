/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * stack(9), and with it procstat -k and a panic's backtrace.  A struct stack
 * may be kept for ever or shown to a user, so it gets only fixed addresses.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/proc.h>
#include <sys/stack.h>

#include <machine/frame.h>

#include <security/rerand/rerand_unwind.h>

void rerand_stack_capture(struct thread *, struct stack *, register_t);

/* Like FreeBSD's, this starts with the caller of the frame's owner. */
void
rerand_stack_capture(struct thread *td, struct stack *st, register_t frame)
{
	struct rerand_unwind ru;
	const struct trapframe *tf;

	/* Otherwise the owner is stack_save() or the scheduler: no key. */
	tf = td == curthread ? td->td_intr_frame : NULL;
	if (tf != NULL && tf->tf_rbp == frame)
		rerand_unwind_frame(&ru, td, tf->tf_rip, frame);
	else {
		rerand_unwind_frame(&ru, td, 0, frame);
		if (td == curthread)
			rerand_unwind_visit(&ru);
	}

	stack_zero(st);
	if (rerand_unwind_step(&ru))
		st->depth = rerand_unwind_save(&ru, st->pcs, STACK_MAX);
}
