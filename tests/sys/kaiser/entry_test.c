/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Every way into the kernel still works, under NMIs too, and leaves no random
 * address in sight.
 */

#include <sys/param.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <machine/cpufunc.h>
#include <machine/reg.h>
#include <machine/segments.h>
#include <machine/sysarch.h>

#include <stdlib.h>

#include "crossings.h"
#include "support.h"

#define ENOUGH_NMIS 200
#define PATTERN	    0x5ca1ab1e

/* One is in the part of the bitmap that has a stand-in, and one is not. */
#define LOW_PORT  0x80
#define HIGH_PORT 0xfff0

static void
cross_every_way(void)
{
	catch_signals();
	for (size_t i = 0; i < nitems(crossings); i++)
		ATF_REQUIRE_EQ_MSG(crossings[i].signal,
		    signal_from(crossings[i].make), "%s", crossings[i].name);
}

static void
check_nothing_shows(void)
{
	if (!is_enabled())
		return;
	ATF_CHECK_EQ(0, bytes_for(KAISER_UNEXPECTED));
	ATF_CHECK_EQ(0, random_pointers());
}

static void
weather_storm(void)
{
	struct kaiser_test_state seen;

	start_storm();
	do {
		cross_every_way();
		for (volatile int i = 0; i < 10000; i++)
			continue;
		seen = ask(KAISER_TEST_LOOK);
		if (is_enabled() && seen.nmi_frame != 0)
			ATF_REQUIRE(!is_mapped(seen.nmi_frame));
	} while (MIN(seen.user_nmis, seen.kernel_nmis) < ENOUGH_NMIS);
	ATF_CHECK_EQ(0, seen.wrong_cpu);
}

TEST(faults, "Each fault ends in its signal")
{
	cross_every_way();
	check_nothing_shows();
}

TEST(nmis, "NMIs may come at any time, and their handler's stack is hidden")
{
	weather_storm();
	check_nothing_shows();
}

TEST(visit, "NMIs may come while the kernel visits user mode's tables")
{
	require_enabled();
	start_storm();
	while (ask(KAISER_TEST_INVALIDATE).visiting_nmis < ENOUGH_NMIS / 10)
		check_nothing_shows();
	check_nothing_shows();
}

static long
traps_but_nmis(void)
{
	long traps = number("vm.stats.sys.v_trap");
	struct kaiser_test_state seen = ask(KAISER_TEST_LOOK);

	return (traps - seen.user_nmis - seen.kernel_nmis);
}

TEST(debug_in_entry, "A debug trap may come before the tables are switched")
{
	pid_t parent = getppid();
	long before;

	start_storm();

	/* The trap repeats until an NMI ends it, which may be too soon. */
	do {
		before = traps_but_nmis();
		ask(KAISER_TEST_BREAKPOINT);
		ATF_REQUIRE_EQ(parent, getppid());
	} while (traps_but_nmis() - before < 20);
	check_nothing_shows();
}

static volatile uint16_t watched;

static void __dead2
touch_watched(void)
{
	long result = SYS_getpid;
	int ends[2];

	if (pipe(ends) != 0 || ptrace(PT_TRACE_ME, 0, NULL, 0) != 0)
		_exit(1);
	__asm __volatile("movw %%ss, %0" : "=m"(watched));
	raise(SIGSTOP);

	/* The kernel reads it; then the trap is put off until the entry. */
	if (write(ends[1], __DEVOLATILE(void *, &watched), 2) != 2)
		_exit(1);
	__asm __volatile("movw %1, %%ss; syscall"
	    : "+a"(result)
	    : "m"(watched)
	    : "rcx", "rdx", "r8", "r9", "r10", "r11", "cc");
	(void)watched;
	_exit(result != getpid());
}

TEST(watchpoint,
    "A watchpoint works in user mode, and is ignored in the kernel")
{
	struct dbreg registers = { 0 };
	int status, traps = 0;
	pid_t child;

	MUST(child = fork());
	if (child == 0)
		touch_watched();
	MUST(waitpid(child, &status, 0));
	registers.dr[0] = (uintptr_t)&watched;
	registers.dr[7] = DBREG_DR7_SET(0, DBREG_DR7_LEN_2, DBREG_DR7_RDWR,
	    DBREG_DR7_LOCAL_ENABLE);
	MUST(ptrace(PT_SETDBREGS, child, (caddr_t)&registers, 0));
	while (WIFSTOPPED(status)) {
		traps += WSTOPSIG(status) == SIGTRAP;
		MUST(ptrace(PT_CONTINUE, child, (caddr_t)1, 0));
		MUST(waitpid(child, &status, 0));
	}
	ATF_CHECK_EQ(0, status);
	ATF_CHECK(traps > 0);
	check_nothing_shows();
}

static uint32_t
low_word(void)
{
	uint32_t *word = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE,
	    MAP_ANON | MAP_32BIT, -1, 0);

	ATF_REQUIRE(word != MAP_FAILED);
	*word = PATTERN;
	return ((uintptr_t)word);
}

/* Loading the selector makes the processor read its table, in user mode. */
static void
check_segment(u_int selector)
{
	uint32_t word;

	for (int cpu = 0; cpu < number("hw.ncpu"); cpu++) {
		run_on(cpu);
		__asm __volatile("movl %1, %%gs; movl %%gs:0, %0"
		    : "=r"(word)
		    : "r"(selector));
		ATF_CHECK_EQ(PATTERN, word);
	}
	load_gs(0);
}

TEST(gdt, "User mode sees a change to the GDT")
{
	uint32_t base = low_word(), word;

	MUST(sysarch(I386_SET_GSBASE, &base));
	__asm __volatile("movl %1, %%gs; movl %%gs:0, %0"
	    : "=r"(word)
	    : "r"(GSEL(GUGS32_SEL, SEL_UPL)));
	ATF_CHECK_EQ(PATTERN, word);
}

TEST(ldt, "A process can load a segment of its own, on any CPU")
{
	uint32_t base = low_word();
	struct user_segment_descriptor segment = { .sd_lolimit = 0xffff,
		.sd_lobase = base,
		.sd_hibase = base >> 24,
		.sd_type = SDT_MEMRW,
		.sd_dpl = SEL_UPL,
		.sd_p = 1 };
	struct i386_ldt_args args = { 20, &segment, 1 };

	MUST(sysarch(I386_SET_LDT, &args));
	check_segment(LSEL(args.start, SEL_UPL));
	ATF_CHECK(!is_enabled() || bytes_for(KAISER_LDT) > 0);
	check_nothing_shows();
}

static u_int port;

static void
read_port(void)
{
	inb(port);
}

static void
check_port(u_int number, bool allowed)
{
	port = number;
	ATF_CHECK_EQ_MSG(allowed ? 0 : SIGBUS, signal_from(read_port),
	    "port %#x", port);
}

static void
permit(u_int number, bool allowed)
{
	struct i386_ioperm_args args = { number, 1, allowed };

	MUST(sysarch(I386_SET_IOPERM, &args));
}

TEST(ports, "A thread's I/O permissions and its stacks follow it to any CPU")
{
	require_enabled();
	catch_signals();
	check_port(LOW_PORT, false);
	run_on(number("hw.ncpu") - 1);
	permit(LOW_PORT, true);
	permit(HIGH_PORT, true);
	run_on(0);
	check_port(LOW_PORT, true);
	check_port(HIGH_PORT, true);
	check_port(LOW_PORT + 1, false);
	check_port(HIGH_PORT + 1, false);
	permit(LOW_PORT, false);
	permit(HIGH_PORT, false);
	check_port(LOW_PORT, false);
	check_port(HIGH_PORT, false);
	ATF_CHECK(bytes_for(KAISER_PORTS) > 0);
	cross_every_way();
	if (number("hw.ncpu") > 1)
		weather_storm();
	check_nothing_shows();
}

TEST(released, "A process's LDT and TSS leave the tables with it")
{
	struct user_segment_descriptor none = { 0 };
	struct i386_ldt_args ldt = { 20, &none, 1 };
	struct i386_ioperm_args ports = { LOW_PORT, 1, true };
	uint64_t before, ports_before;
	int status;
	pid_t child;

	require_enabled();
	ports_before = bytes_for(KAISER_PORTS);
	before = bytes_for(KAISER_LDT) + ports_before;
	MUST(child = fork());
	if (child == 0)
		_exit(sysarch(I386_SET_LDT, &ldt) == -1 ||
		    sysarch(I386_SET_IOPERM, &ports) != 0 ||
		    bytes_for(KAISER_LDT) == 0 ||
		    bytes_for(KAISER_PORTS) <= ports_before);
	MUST(waitpid(child, &status, 0));
	ATF_CHECK_EQ(0, status);
	ATF_CHECK_EQ(before, bytes_for(KAISER_LDT) + bytes_for(KAISER_PORTS));
	check_nothing_shows();
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, faults);
	ATF_TP_ADD_TC(tp, nmis);
	ATF_TP_ADD_TC(tp, visit);
	ATF_TP_ADD_TC(tp, debug_in_entry);
	ATF_TP_ADD_TC(tp, watchpoint);
	ATF_TP_ADD_TC(tp, gdt);
	ATF_TP_ADD_TC(tp, ldt);
	ATF_TP_ADD_TC(tp, ports);
	ATF_TP_ADD_TC(tp, released);
	return (atf_no_error());
}
