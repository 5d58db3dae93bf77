/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Keeps random stacks out of kern.proc, which any user may read.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/proc.h>
#include <sys/user.h>

#include <security/rerand/rerand_internal.h>

typedef void fill_t(struct thread *, struct kinfo_proc *, int);
fill_t rerand_kinfo_thread, rerand_kinfo_thread_real;

void
rerand_kinfo_thread(struct thread *td, struct kinfo_proc *kp, int prefer_thread)
{
	rerand_kinfo_thread_real(td, kp, prefer_thread);
	if (rerand_space_contains((vm_offset_t)kp->ki_kstack))
		kp->ki_kstack = (void *)(td->td_md.md_stack_base -
		    ptoa((vm_offset_t)td->td_kstack_pages));

	/* It may be a local variable.  ps(1) needs it not to be null. */
	if (rerand_space_contains((vm_offset_t)kp->ki_wchan))
		kp->ki_wchan = kp->ki_kstack;
}
