/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A stack walker that follows calls through moved code, encrypted return
 * addresses and borrowed stacks.  It takes no lock, and may run in any context.
 */

#ifndef _SECURITY_RERAND_RERAND_UNWIND_H_
#define _SECURITY_RERAND_RERAND_UNWIND_H_

#include <sys/types.h>

struct thread;
struct trapframe;

/* Pass ru_pc through rerand_fixed_address() before storing or showing it. */
struct rerand_unwind {
	struct thread *ru_thread; /* NULL trusts any frame in the kernel */
	uintptr_t ru_pc;
	uintptr_t ru_frame;
	uintptr_t ru_slot; /* of the return address, if there is no frame yet */
	const struct trapframe *ru_trap; /* if ru_pc is in a kernel entry */
	uintptr_t ru_visit; /* the first frame, if on a trap's own stack */
};

/* Each starts a walk: in its caller, at a frame, or where a trap was taken. */
void rerand_unwind_here(struct rerand_unwind *, struct thread *);
void rerand_unwind_frame(struct rerand_unwind *, struct thread *, uintptr_t pc,
    uintptr_t frame);
void rerand_unwind_trap(struct rerand_unwind *, struct thread *,
    const struct trapframe *);

/*
 * Lets a walk of the current thread begin on the stack of a double fault or an
 * NMI.  The frame must be one that the caller's own lead to.
 */
void rerand_unwind_visit(struct rerand_unwind *);

/* Moves to the caller, passing over wrappers.  Returns false at the end. */
bool rerand_unwind_step(struct rerand_unwind *);

/* Stores the fixed addresses from here on, and returns how many. */
int rerand_unwind_save(struct rerand_unwind *, uintptr_t *pcs, int room);

#endif /* !_SECURITY_RERAND_RERAND_UNWIND_H_ */
