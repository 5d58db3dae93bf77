/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The stack walker.  FreeBSD's own stop at the first address outside the kernel
 * map, and at a frame that lies below the one before.
 *
 * A return address is encrypted with the key of the mapping that its function
 * runs in, so the walk must know every function's real address on the way. That
 * is why it goes through trap frames, which stack(9) otherwise passes over.
 *
 * DTrace calls this from its probes, so everything here is named rerand_* or is
 * inline.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <machine/frame.h>
#include <machine/segments.h>
#include <machine/stack.h>
#include <machine/trap.h>

#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_unwind.h>

#define PUSH_RBP 0x55
#define RET	 0xc3

/* That of a double fault, an NMI, a machine check or a debug trap. */
#define TRAP_STACK_SIZE PAGE_SIZE

extern char start_exceptions[], end_exceptions[];

static __always_inline bool
is_kernel(uintptr_t address)
{
	return (INKERNEL(address) || rerand_space_contains(address));
}

static __always_inline bool
is_movable(uintptr_t pc)
{
	return (rerand_fixed_address(pc) != pc);
}

static __always_inline bool
can_read(const struct rerand_unwind *ru, uintptr_t address, size_t size)
{
	if (address % sizeof(uintptr_t) != 0)
		return (false);
	if (ru->ru_thread == NULL)
		return (is_kernel(address));
	if (ru->ru_visit != 0 && address - ru->ru_visit < TRAP_STACK_SIZE)
		return (true);
	return (rerand_stack_contains(ru->ru_thread, address, size));
}

static __always_inline void
go_to(struct rerand_unwind *ru, uintptr_t pc, uintptr_t frame)
{
	ru->ru_pc = pc;
	ru->ru_frame = frame;
	ru->ru_slot = 0;
	ru->ru_trap = NULL;
}

void
rerand_unwind_frame(struct rerand_unwind *ru, struct thread *td, uintptr_t pc,
    uintptr_t frame)
{
	ru->ru_thread = td;
	ru->ru_visit = 0;
	go_to(ru, pc, frame);
}

/* The chain ends in a trap frame there, and taking that ends the visit. */
void
rerand_unwind_visit(struct rerand_unwind *ru)
{
	if (!rerand_stack_contains(ru->ru_thread, ru->ru_frame, 1))
		ru->ru_visit = ru->ru_frame;
}

__noinline void
rerand_unwind_here(struct rerand_unwind *ru, struct thread *td)
{
	const struct amd64_frame *frame = __builtin_frame_address(0);

	rerand_unwind_frame(ru, td, frame->f_retaddr,
	    (uintptr_t)frame->f_frame);
}

void
rerand_unwind_trap(struct rerand_unwind *ru, struct thread *td,
    const struct trapframe *tf)
{
	const u_char *code = (const u_char *)tf->tf_rip;

	rerand_unwind_frame(ru, td, tf->tf_rip, tf->tf_rbp);

	/* A call to nowhere, then the instructions that run without a frame. */
	if (!is_kernel(ru->ru_pc) ||
	    (tf->tf_trapno == T_PAGEFLT && tf->tf_addr == tf->tf_rip) ||
	    code[0] == PUSH_RBP || code[0] == RET)
		ru->ru_slot = tf->tf_rsp;
	else if (code[0] == 0x48 && code[1] == 0x89 && code[2] == 0xe5)
		ru->ru_slot = tf->tf_rsp +
		    sizeof(uintptr_t); /* mov %rsp,%rbp */
}

static __always_inline bool
leave_function(struct rerand_unwind *ru)
{
	const struct amd64_frame *frame;
	uintptr_t above, next, word;

	frame = (const struct amd64_frame *)ru->ru_frame;
	if (ru->ru_slot != 0) {
		if (!can_read(ru, ru->ru_slot, sizeof(word)))
			return (false);
		word = *(const uintptr_t *)ru->ru_slot;
		next = ru->ru_frame;
		above = ru->ru_slot + sizeof(word);
	} else {
		if (!can_read(ru, ru->ru_frame, sizeof(*frame)) ||
		    frame->f_frame == frame)
			return (false);
		word = frame->f_retaddr;
		next = (uintptr_t)frame->f_frame;
		above = (uintptr_t)(frame + 1);
	}

	/* It is plain in a function's first and last few instructions. */
	if (!is_kernel(word))
		word = rerand_return_address(ru->ru_pc, word);
	if (!is_kernel(word))
		return (false);
	go_to(ru, word, next);
	if (word >= (uintptr_t)start_exceptions &&
	    word < (uintptr_t)end_exceptions &&
	    can_read(ru, above, sizeof(*ru->ru_trap)))
		ru->ru_trap = (const struct trapframe *)above;
	return (true);
}

bool
rerand_unwind_step(struct rerand_unwind *ru)
{
	bool was_movable;

	if (ru->ru_trap != NULL) {
		if (ru->ru_trap->tf_cs != GSEL(GCODE_SEL, SEL_KPL))
			return (false);
		rerand_unwind_trap(ru, ru->ru_thread, ru->ru_trap);
		return (true);
	}
	was_movable = is_movable(ru->ru_pc);
	if (!leave_function(ru))
		return (false);

	/* The only way into movable code is a wrapper. */
	return (!was_movable || is_movable(ru->ru_pc) || leave_function(ru));
}

int
rerand_unwind_save(struct rerand_unwind *ru, uintptr_t *pcs, int room)
{
	int count;

	for (count = 0; count < room && (count == 0 || rerand_unwind_step(ru));)
		pcs[count++] = rerand_fixed_address(ru->ru_pc);
	return (count);
}
