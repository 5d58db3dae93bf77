/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: probe fault | tsx | prefetch
 *
 * Times one kind of access to the running kernel's text, and to an address near
 * it that is never mapped.  Prints by how many rounds in a hundred either was
 * the faster: near 0 if they cannot be told apart, and near 100 if they can.
 * Exits with 3 if the processor lacks the instruction.
 */

#include <sys/param.h>
#include <sys/linker.h>

#include <machine/cpufunc.h>
#include <machine/specialreg.h>

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define ROUNDS	100
#define SAMPLES 101

/* The same page directory holds the kernel's text. */
#define ABSENT 0xffffffffbfe00000

#define EXIT_UNSUPPORTED 3

static uint64_t
now(void)
{
	uint64_t time;

	mfence();
	lfence();
	time = rdtsc();
	lfence();
	return (time);
}

static void
skip_load(int signal __unused, siginfo_t *info __unused, void *context)
{
	mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;

	registers->mc_rip = registers->mc_rcx;
}

static void
fault(uintptr_t address)
{
	__asm __volatile("leaq 1f(%%rip), %%rcx; movb (%0), %%cl; 1:"
	    :
	    : "r"(address)
	    : "rcx");
}

static void
transaction(uintptr_t address)
{
	__asm __volatile("xbegin 1f; movb (%0), %%cl; xend; 1:"
	    :
	    : "r"(address)
	    : "rax", "rcx");
}

static void
prefetch(uintptr_t address)
{
	__asm __volatile("prefetchnta (%0); prefetcht2 (%0)" : : "r"(address));
}

/* The first access may leave a translation behind, which speeds the second. */
static int
time_second(void (*access)(uintptr_t), uintptr_t address)
{
	uint64_t before;

	getppid();
	access(address);
	before = now();
	access(address);
	return (now() - before);
}

static int
ascending(const void *a, const void *b)
{
	return (*(const int *)a - *(const int *)b);
}

/* Returns the sign of the median difference.  The order is random. */
static int
compare(void (*access)(uintptr_t), uintptr_t present)
{
	const uintptr_t addresses[] = { present, ABSENT };
	int differences[SAMPLES], median, times[2];

	for (int i = 0; i < SAMPLES; i++) {
		int first = arc4random_uniform(2);

		for (int turn = 0; turn < 2; turn++)
			times[first ^ turn] = time_second(access,
			    addresses[first ^ turn]);
		differences[i] = times[0] - times[1];
	}
	qsort(differences, SAMPLES, sizeof(*differences), ascending);
	median = differences[SAMPLES / 2];
	return ((median > 0) - (median < 0));
}

int
main(int argc, char **argv)
{
	char symbol[] = "sys_getppid";
	struct kld_sym_lookup text = { .version = sizeof(text),
		.symname = symbol };
	struct sigaction action = { .sa_sigaction = skip_load,
		.sa_flags = SA_SIGINFO };
	const char *kind = argc == 2 ? argv[1] : "";
	void (*access)(uintptr_t);
	u_int features[4];
	int lead = 0;

	if (strcmp(kind, "fault") == 0)
		access = fault;
	else if (strcmp(kind, "tsx") == 0)
		access = transaction;
	else if (strcmp(kind, "prefetch") == 0)
		access = prefetch;
	else
		errx(2, "usage: probe fault | tsx | prefetch");
	cpuid_count(7, 0, features);
	if (access == transaction && (features[1] & CPUID_STDEXT_RTM) == 0)
		errx(EXIT_UNSUPPORTED, "the processor has no TSX");
	if (kldsym(0, KLDSYM_LOOKUP, &text) != 0)
		err(1, "%s", symbol);
	if (access == fault && sigaction(SIGSEGV, &action, NULL) != 0)
		err(1, "sigaction");

	for (int i = 0; i < ROUNDS; i++)
		lead += compare(access, text.symvalue);
	printf("%d\n", abs(lead) * 100 / ROUNDS);
	return (0);
}
