/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The requests of rerand_calls.h.  They give away addresses and keys, so only
 * root may make them, and the module is for tests alone.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/callout.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/module.h>
#include <sys/proc.h>
#include <sys/stdarg.h>
#include <sys/sysctl.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>
#include <vm/vm_param.h>

#include <machine/setjmp.h>
#include <machine/stack.h>

#include <security/rerand/rerand.h>

#include "rerand_calls.h"

/* A volatile pointer makes a call really pass through the wrapper. */
#define WRAPPED(function)                                          \
	({                                                         \
		static __typeof(function) *volatile at = function; \
		at;                                                \
	})

#define FRAME_WORDS 256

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

static uint64_t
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

static uint64_t
use_signatures(void)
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
	static u_int waiting;
	u_int round = atomic_fetchadd_int(&waiting, 1) / calls;

	while (atomic_load_int(&waiting) / calls == round)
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

static uint64_t
start_and_end(void)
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

static uint64_t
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

static uint64_t
serve(uint64_t request, uint64_t argument)
{
	switch (request) {
	case CALLS_STACK:
		return (borrowed_stack());
	case CALLS_KEY:
		return (key());
	case CALLS_MAPPED:
		return (kernacc((void *)argument, 1, VM_PROT_READ));
	case CALLS_KERNEL:
		return (use_kernel());
	case CALLS_SIGNATURES:
		return (use_signatures());
	case CALLS_SLEEP:
		return (keep_frame(sleep_for, argument));
	case CALLS_SPIN:
		return (keep_frame(spin_for, argument));
	case CALLS_WAIT:
		return (keep_frame(wait_for, MAX(argument, 1)));
	case CALLS_EXIT:
		return (start_and_end());
	case CALLS_LONGJMP:
		return (jump_out(argument != 0));
	case CALLS_OVERFLOW:
		return (overflow(0));
	default:
		return (__LINE__);
	}
}

/* Insisting on a new value makes sysctl(9) check for root. */
static int
sysctl_request(SYSCTL_HANDLER_ARGS)
{
	struct rerand_calls_query query;
	uint64_t answer;
	int error;

	if (req->newptr == NULL)
		return (EINVAL);
	error = SYSCTL_IN(req, &query, sizeof(query));
	if (error != 0)
		return (error);
	answer = serve(query.rq_request, query.rq_argument);
	return (SYSCTL_OUT(req, &answer, sizeof(answer)));
}
SYSCTL_PROC(_debug, OID_AUTO, rerand_calls,
    CTLTYPE_OPAQUE | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_request, "S,rerand_calls_query", "See rerand_calls.h");

static int
handle_event(module_t module __unused, int event, void *arg __unused)
{
	return (event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP);
}

static moduledata_t calls_module = { "rerand_calls", handle_event, NULL };
DECLARE_MODULE(rerand_calls, calls_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
