/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Reads the frames of movable code, and does a wrapper's work for the calls
 * that never return to it: those that end in thread_exit() or longjmp().
 *
 * A movable function's frame holds its return address xored with the key of the
 * mapping that it runs in.  Only a wrapper calls into a mapping from outside,
 * so a frame that returns out of its mapping is a call that has been counted.
 * Finding those afterwards leaves wrappers with no list to keep.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/pcpu.h>
#include <sys/proc.h>

#include <machine/stack.h>

#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

/* Both the kernel's and ZFS's have the registers in their first eight words. */
#define JUMP_BUFFER_WORDS 8

/* A frame, and where its function is running. */
struct cursor {
	const struct amd64_frame *frame;
	uintptr_t pc;
};

#define HERE ((struct cursor){ __builtin_frame_address(0), 0 })

static __always_inline uintptr_t
own_stack(const struct thread *td)
{
	return (td->td_md.md_stack_base - ptoa((vm_size_t)td->td_kstack_pages));
}

static __always_inline bool
is_in(const struct thread *td, uintptr_t stack, uintptr_t address, size_t len)
{
	size_t size = ptoa((vm_size_t)td->td_kstack_pages);

	return (len <= size && address - stack <= size - len);
}

bool
rerand_stack_contains(struct thread *td, vm_offset_t address, size_t len)
{
	return (is_in(td, td->td_kstack, address, len) ||
	    is_in(td, own_stack(td), address, len));
}

uintptr_t
rerand_return_address(uintptr_t pc, uintptr_t word)
{
	const struct rerand_module *rm;
	const uintptr_t *key;
	u_int slot;

	rm = rerand_locate(pc, &slot);
	if (rm == NULL || !rm->rm_image->ri_keyed)
		return (word);
	key = atomic_load_ptr(&rerand_slot(rm, slot)->rl_local_got);
	return (key == NULL ? word : word ^ *key);
}

/*
 * Steps to the caller's frame, if the thread has one.  The last saved %rbp is
 * user mode's, so it must not lead to the trap frame, or back down.
 */
static bool
rerand_step(struct cursor *c)
{
	const struct thread *td = curthread;
	uintptr_t from = (uintptr_t)c->frame, to = (uintptr_t)c->frame->f_frame;
	bool at_home = is_in(td, own_stack(td), from, sizeof(*c->frame));

	if (is_in(td, own_stack(td), to, sizeof(*c->frame))) {
		if ((at_home && to <= from) || to >= (uintptr_t)td->td_frame)
			return (false);
	} else if (at_home || to <= from ||
	    !is_in(td, td->td_kstack, to, sizeof(*c->frame)))
		return (false);
	c->pc = rerand_return_address(c->pc, c->frame->f_retaddr);
	c->frame = c->frame->f_frame;
	return (true);
}

/* Steps likewise, and counts the call out if a wrapper made it. */
static bool
rerand_abandon(struct cursor *c)
{
	const struct rerand_module *rm;
	u_int other, slot;

	rm = rerand_locate(c->pc, &slot);
	if (!rerand_step(c))
		return (false);
	if (rm != NULL && rerand_locate(c->pc, &other) == NULL)
		rerand_refs_leave(rm->rm_image->ri_refs, slot);
	return (true);
}

/* Stands for __builtin_return_address() in a movable module. */
__noinline void *
rerand_caller(u_int depth)
{
	struct cursor c = HERE;

	for (depth++; depth > 0; depth--) {
		if (!rerand_step(&c))
			return (NULL);
	}
	return ((void *)rerand_fixed_address(
	    rerand_return_address(c.pc, c.frame->f_retaddr)));
}

static bool
is_saved(const uintptr_t *buffer, const struct amd64_frame *frame)
{
	for (int i = 0; i < JUMP_BUFFER_WORDS; i++) {
		if (buffer[i] == (uintptr_t)frame)
			return (true);
	}
	return (false);
}

/*
 * A movable module calls this before longjmp(), from its fixed part.  The first
 * frame that the buffer names is that of setjmp()'s caller, since the deeper
 * ones were made later.
 */
__noinline void
rerand_longjmp(const uintptr_t *buffer)
{
	struct cursor c = HERE, target = c;

	while (!is_saved(buffer, target.frame)) {
		if (!rerand_step(&target))
			return;
	}
	while (c.frame != target.frame && rerand_abandon(&c))
		continue;
}

static void
give_up_stack(struct thread *td)
{
	vm_offset_t borrowed = td->td_kstack;

	atomic_store_long(&td->td_kstack, own_stack(td));
	rerand_stack_put(borrowed);
}

/*
 * A movable module calls this after setjmp().  An interrupt may have come while
 * a wrapper was changing stacks, so a handler leaves this to its own wrapper.
 */
void
rerand_setjmp_returned(int value)
{
	struct thread *td = curthread;

	if (value != 0 && td->td_intr_nesting_level == 0 &&
	    td->td_kstack != own_stack(td) &&
	    is_in(td, own_stack(td), (uintptr_t)__builtin_frame_address(0), 1))
		give_up_stack(td);
}

__typeof(thread_exit) rerand_thread_exit, rerand_thread_exit_real;
void rerand_exit_at_home(void) __dead2;

void
rerand_exit_at_home(void)
{
	give_up_stack(curthread);
	rerand_thread_exit_real();
}

/*
 * FreeBSD frees or reuses the stack that td_kstack names once the thread is off
 * its CPU, so the thread ends on its own, below the wrapper that left it.
 */
void
rerand_thread_exit(void)
{
	const struct thread *td = curthread;
	struct cursor c = HERE;
	uintptr_t home = (uintptr_t)td->td_frame;

	while (rerand_abandon(&c)) {
		if (is_in(td, own_stack(td), (uintptr_t)c.frame, 1))
			home = MIN(home, (uintptr_t)c.frame);
	}
	if (td->td_kstack == own_stack(td))
		rerand_thread_exit_real();
	__asm __volatile("movq %0, %%rbp\n\t"
			 "movq %1, %%rsp\n\t"
			 "call rerand_exit_at_home"
	    :
	    : "r"(home), "r"(rounddown2(home, 16))
	    : "memory");
	__unreachable();
}
