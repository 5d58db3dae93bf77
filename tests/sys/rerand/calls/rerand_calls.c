/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The requests of rerand_calls.h.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/callout.h>
#include <sys/kdb.h>
#include <sys/kthread.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_param.h>

#include <machine/setjmp.h>
#include <machine/stack.h>
#include <machine/stdarg.h>

#include <security/rerand/rerand_internal.h>

#include "../request.h"
#include "rerand_calls.h"

TEST_MODULE(rerand_calls, );

/* A volatile pointer makes a call really pass through the wrapper. */
#define WRAPPED(function)                                          \
	({                                                         \
		static __typeof(function) *volatile at = function; \
		at;                                                \
	})

#define FRAME_WORDS 256

static u_int waiting;

static uint64_t
borrowed_stack(void)
{
	struct thread *td = curthread;
	uintptr_t here = (uintptr_t)__builtin_frame_address(0);

	if (td->td_md.md_stack_base - here < ptoa(td->td_kstack_pages))
		return (0);
	return (kstack_contains(td, here, 1) ? td->td_kstack : 1);
}

static __noinline uint64_t
saved_return(void)
{
	return (((volatile uint64_t *)__builtin_frame_address(0))[1]);
}

/* Answers 0 unless the kernel decrypts the word to a place in this function. */
static __noinline uint64_t
key(void)
{
	uint64_t here, plain, word;

	__asm __volatile("leaq 0(%%rip), %0" : "=r"(here));
	word = saved_return();
	plain = rerand_return_address(here, word);
	return (plain - here + 64 < 128 ? word ^ plain : 0);
}

static __noinline uintptr_t
caller(void)
{
	return ((uintptr_t)__builtin_return_address(0));
}

static __noinline uint64_t
use_kernel(void)
{
	size_t total, used;
	uint64_t here, word;

	/* epoch(9) asserts this of a tracker. */
	if (!kstack_contains(curthread, (vm_offset_t)&word, sizeof(word)))
		return (__LINE__);
	GET_STACK_USAGE(total, used);
	if (used > total / 4)
		return (__LINE__);

	/* The fault's frame, and its recovery, are on this stack. */
	if (copyin(NULL, &word, sizeof(word)) != EFAULT)
		return (__LINE__);
	word = (uintptr_t)&word;
	if (*(volatile uint64_t *)PHYS_TO_DMAP(vtophys(&word)) != word)
		return (__LINE__);
	if (WRAPPED(borrowed_stack)() != borrowed_stack())
		return (__LINE__);
	__asm __volatile("leaq 0(%%rip), %0" : "=r"(here));
	if (caller() - rerand_fixed_address(here) + 256 >= 512)
		return (__LINE__);
	return (0);
}

struct large {
	uint64_t words[20];
};

static uint64_t
digits(struct large first, int count, ...)
{
	uint64_t total = first.words[19];
	va_list list;

	va_start(list, count);
	while (count-- > 0)
		total = 10 * total + va_arg(list, int);
	total = 10 * total + va_arg(list, struct large).words[19];
	va_end(list);
	return (total);
}

static __attribute__((ms_abi)) uint64_t
firmware(int a, int b, int c, int d, int e)
{
	return ((((a * 10 + b) * 10 + c) * 10 + d) * 10 + e);
}

REQUEST(rerand_calls, signatures)
{
	struct large l = { .words[19] = 1 };

	if (WRAPPED(digits)(l, 8, 2, 3, 4, 5, 6, 7, 8, 9, l) != 1234567891)
		return (__LINE__);
	return (WRAPPED(firmware)(1, 2, 3, 4, 5) != 12345 ? __LINE__ : 0);
}

static void
ring(void *done)
{
	volatile uint64_t frame[FRAME_WORDS / 4];

	for (u_int i = 0; i < nitems(frame); i++)
		frame[i] = 0;
	atomic_store_int((u_int *)done, 1);
}

static void
sleep_for(uint64_t ms)
{
	pause_sbt("rrcall", ms * SBT_1MS, 0, 0);
}

/* The callout runs in the timer's interrupt, on whatever stack that finds. */
static void
spin_for(uint64_t ms)
{
	struct callout callout;
	u_int done = 0;

	callout_init(&callout, 1);
	callout_reset_sbt(&callout, ms * SBT_1MS, 0, ring, &done,
	    C_DIRECT_EXEC);
	while (atomic_load_int(&done) == 0)
		cpu_spinwait();
	callout_drain(&callout);
}

static void
wait_for(uint64_t calls)
{
	atomic_add_int(&waiting, 1);
	while (atomic_load_int(&waiting) < calls)
		sleep_for(200);
}

/* Fails if anyone else has had this stack meanwhile. */
static uint64_t
keep_frame(void (*meanwhile)(uint64_t), uint64_t argument)
{
	volatile uint64_t frame[FRAME_WORDS];
	uint64_t stack = borrowed_stack();

	for (u_int i = 0; i < FRAME_WORDS; i++)
		frame[i] = (uintptr_t)curthread + i;
	meanwhile(argument);
	for (u_int i = 0; i < FRAME_WORDS; i++) {
		if (frame[i] != (uintptr_t)curthread + i)
			return (__LINE__);
	}
	return (borrowed_stack() != stack ? __LINE__ : 0);
}

static void
end(void *is_process)
{
	sleep_for(1);
	if (is_process != NULL)
		kproc_exit(0);
	kthread_exit();
}

static void
end_nested(void *is_process)
{
	WRAPPED(end)(is_process);
}

REQUEST(rerand_calls, exit)
{
	return (kthread_add(end_nested, NULL, NULL, NULL, 0, 0, "rrexit") ||
	    kproc_create(end_nested, curthread, NULL, 0, 0, "rrexit"));
}

static void
jump(struct _jmp_buf *buffer, int depth)
{
	if (depth > 0)
		WRAPPED(jump)(buffer, depth - 1);
	longjmp(buffer, 1);
}

static __noinline uint64_t
jump_out(bool across_stacks)
{
	jmp_buf buffer;

	if (across_stacks && borrowed_stack() != 0)
		return (__LINE__);
	while (across_stacks && WRAPPED(borrowed_stack)() == 0)
		pause("rrjump", 1);
	if (setjmp(buffer) != 0)
		return (kstack_contains(curthread, (vm_offset_t)buffer, 1) ?
			0 :
			__LINE__);
	WRAPPED(jump)(buffer, 1);
	return (__LINE__);
}

static uint64_t
overflow(uint64_t depth)
{
	volatile uint64_t frame[FRAME_WORDS / 4] = { depth };

	return (WRAPPED(overflow)(depth + 1) + frame[0]);
}

REQUEST(rerand_calls, stack)
{
	return (borrowed_stack());
}

REQUEST(rerand_calls, key)
{
	return (key());
}

REQUEST(rerand_calls, mapped)
{
	return (kernacc((void *)argument, 1, VM_PROT_READ));
}

REQUEST(rerand_calls, kernel)
{
	return (use_kernel());
}

REQUEST(rerand_calls, sleep)
{
	return (keep_frame(sleep_for, argument));
}

REQUEST(rerand_calls, spin)
{
	return (keep_frame(spin_for, argument));
}

REQUEST(rerand_calls, wait)
{
	return (keep_frame(wait_for, argument));
}

REQUEST(rerand_calls, stall)
{
	sx_xlock(&rerand_lock);
	wait_for(argument);
	sx_xunlock(&rerand_lock);
	return (0);
}

REQUEST(rerand_calls, waiting)
{
	return (atomic_load_int(&waiting));
}

REQUEST(rerand_calls, longjmp)
{
	return (jump_out(argument != 0));
}

REQUEST(rerand_calls, overflow)
{
	if (argument != 0)
		kdb_dbbe = NULL;
	return (overflow(0));
}
