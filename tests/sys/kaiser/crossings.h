/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A process's ways into the kernel and out again, with the signal that each
 * ends in.
 */

#ifndef _CROSSINGS_H_
#define _CROSSINGS_H_

#include <sys/param.h>

#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#define NO_SELECTOR 0x7ff3

static sigjmp_buf landing;
static void (*spoil)(mcontext_t *);

static void
system_call(void)
{
	getppid();
}

static void
divide(void)
{
	__asm __volatile("xorl %%ecx, %%ecx; divl %%ecx"
	    :
	    :
	    : "rax", "rcx", "rdx");
}

static void
int3(void)
{
	__asm __volatile("int3");
}

static void
step(void)
{
	__asm __volatile("pushfq; orl $0x100, (%rsp); popfq; nop; nop");
}

static void
undefined(void)
{
	__asm __volatile("ud2");
}

static void
privileged(void)
{
	__asm __volatile("hlt");
}

static void
kernel_read(void)
{
	(void)*(volatile char *)0xffffffff80400000;
}

static void
spoil_ss(mcontext_t *context)
{
	context->mc_ss = NO_SELECTOR;
}

static void
spoil_ds(mcontext_t *context)
{
	context->mc_ds = NO_SELECTOR;
}

/* The handler's return then faults in the kernel, on its way out. */
static void
bad_iret(void)
{
	spoil = spoil_ss;
	raise(SIGUSR1);
}

static void
bad_segment(void)
{
	spoil = spoil_ds;
	raise(SIGUSR1);
}

static const struct crossing {
	const char *name;
	void (*make)(void);
	int signal;
} crossings[] = {
	{ "a system call", system_call, 0 },
	{ "a division by zero", divide, SIGFPE },
	{ "a breakpoint", int3, SIGTRAP },
	{ "a single step", step, SIGTRAP },
	{ "an undefined instruction", undefined, SIGILL },
	{ "a privileged instruction", privileged, SIGBUS },
	{ "a page fault", kernel_read, SIGSEGV },
	{ "a fault on iretq", bad_iret, SIGBUS },
	{ "a fault on loading %ds", bad_segment, SIGBUS },
};

static void
on_signal(int signal, siginfo_t *info __unused, void *context)
{
	if (signal != SIGUSR1)
		siglongjmp(landing, signal);
	spoil(&((ucontext_t *)context)->uc_mcontext);
}

static void
catch_signals(void)
{
	static const int signals[] = { SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP,
		SIGUSR1 };
	struct sigaction action = { .sa_sigaction = on_signal,
		.sa_flags = SA_SIGINFO | SA_NODEFER };

	for (size_t i = 0; i < nitems(signals); i++)
		sigaction(signals[i], &action, NULL);
}

/* Returns the signal that came, or 0. */
static int
signal_from(void (*make)(void))
{
	int signal = sigsetjmp(landing, 0);

	if (signal == 0)
		make();
	return (signal);
}

#endif /* !_CROSSINGS_H_ */
