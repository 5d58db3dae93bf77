/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Tests of "options CFI_STATE".  On a kernel without it, they check that each
 * fault goes through, and so that it is the protection which stops them.
 */

#include <sys/param.h>
#include <sys/cpuset.h>
#include <sys/mman.h>
#include <sys/sysctl.h>
#include <sys/wait.h>

#include <machine/cpufunc.h>
#include <machine/segments.h>
#include <machine/sysarch.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "modules/cfi_test_state/cfi_test_state.h"
#include "support.h"

#define NONCANONICAL (1ul << 63)
#define USER_DATA    0x00cff2000000fffful /* not yet accessed */

static bool
has_option(void)
{
	return (feature_present("cfi_state"));
}

/* Each CPU has its own tables. */
static void
prepare(void)
{
	cpuset_t first;

	CPU_SETOF(0, &first);
	ATF_REQUIRE(cpuset_setaffinity(CPU_LEVEL_WHICH, CPU_WHICH_PID, -1,
			sizeof(first), &first) == 0);
	load("cfi_test_state");
}

static u_long
ask(const char *knob, u_long argument)
{
	char name[64];
	u_long answer = 0;
	size_t size = sizeof(answer);

	snprintf(name, sizeof(name), "debug.cfi_test_state.%s", knob);
	ATF_REQUIRE_MSG(sysctlbyname(name, &answer, &size, &argument,
			    sizeof(argument)) == 0,
	    "%s: %s", name, strerror(errno));
	return (answer);
}

static void
check_stores(const char *table)
{
	u_long expected = has_option() ? STATE_INTACT : STATE_STRAYED;

	ATF_CHECK_INTEQ(expected, ask("store", ask(table, 0)));
	ATF_CHECK_INTEQ(expected, ask("store_direct", ask(table, 0)));
}

static void
check_stray(const char *knob, const char *report)
{
	int reports = times_logged(report);
	long before = violations();

	prepare();
	ATF_CHECK_INTEQ(has_option() ? STATE_STOPPED : STATE_STRAYED,
	    ask(knob, 0));
	ATF_CHECK_INTEQ(before + has_option(), violations());
	ATF_CHECK_INTEQ(reports + has_option(), times_logged(report));
}

/* The status of a process that asks. */
static int
fate(const char *knob, u_long argument)
{
	pid_t child = fork();
	int status;

	ATF_REQUIRE(child != -1);
	if (child == 0) {
		(void)ask(knob, argument);
		_exit(STATE_INTACT);
	}
	ATF_REQUIRE(waitpid(child, &status, 0) == child);
	return (status);
}

TEST(store_tables, "The GDT and the IDT cannot be stored to")
{
	prepare();
	check_stores("gdt");
	check_stores("idt");
}

TEST(store_ldt, "A process's LDT works, and cannot be stored to")
{
	uint64_t descriptor = USER_DATA;
	struct i386_ldt_args args = { .start = LDT_AUTO_ALLOC,
		.num = 1,
		.descs = (void *)&descriptor };
	int slot;

	prepare();
	slot = sysarch(I386_SET_LDT, &args);
	ATF_REQUIRE_MSG(slot >= 0, "sysarch: %s", strerror(errno));
	usleep(1000);
	load_es(LSEL(slot, SEL_UPL));
	check_stores("ldt");
}

TEST(segment_base, "A new base for %gs reaches the GDT, and outlasts a switch")
{
	uint32_t base = 0x12345000;
	uint64_t found;

	ATF_REQUIRE(sysarch(I386_SET_GSBASE, &base) == 0);
	for (int round = 0; round < 2; round++) {
		load_gs(GSEL(GUGS32_SEL, SEL_UPL));
		ATF_REQUIRE(sysarch(AMD64_GET_GSBASE, &found) == 0);
		ATF_CHECK_INTEQ(base, found);
		usleep(1000);
	}
}

TEST(own_tss, "A thread with a TSS of its own keeps it across a switch")
{
	struct i386_ioperm_args args = { .start = 0x80,
		.length = 1,
		.enable = 1 };

	ATF_REQUIRE(sysarch(I386_SET_IOPERM, &args) == 0);
	usleep(1000);
	(void)inb(0x80); /* or SIGBUS */
}

TEST(stray_lidt, "The processor is not given a writable IDT")
{
	check_stray("lidt", "cfi: lidt in ");
}

TEST(stray_lgdt, "The processor is not given a writable GDT")
{
	check_stray("lgdt", "cfi: lgdt in ");
}

TEST(stray_wrmsr, "LSTAR keeps its value")
{
	check_stray("wrmsr", "cfi: system-call MSR in ");
	ATF_CHECK_INTEQ(has_option() ? STATE_INTACT : STATE_STRAYED,
	    ask("wrmsr_safe", 0));
}

TEST(resume, "A CPU resumes, and not with a stray LSTAR")
{
	prepare();
	ATF_CHECK_INTEQ(has_option() ? STATE_INTACT : STATE_STRAYED,
	    ask("resume", 0));
}

TEST(nested, "An NMI and a watchpoint in the kernel are no violation")
{
	long before = violations();

	prepare();
	ATF_CHECK_INTEQ(STATE_INTACT, ask("nested", 0));
	ATF_CHECK_INTEQ(before, violations());
}

TEST(bad_segment, "A fault on the way out to user mode ends only the process")
{
	long before = violations();
	ucontext_t context;
	int status;

	if (fork() == 0) {
		getcontext(&context);
		context.uc_mcontext.mc_ds = GSEL(NGDT, SEL_UPL);
		setcontext(&context);
	}
	ATF_REQUIRE(wait(&status) != -1);
	ATF_CHECK_INTEQ(SIGBUS, WTERMSIG(status));
	ATF_CHECK_INTEQ(before, violations());
}

TEST(stray_onfault, "A fault goes on only at a recovery point")
{
	check_stray("onfault", "code in cfi_test_fault+");
}

TEST(stray_preempted, "A preempted thread goes on only where it was")
{
	check_stray("preempted", "code in cfi_test_spin");
	ATF_CHECK_INTEQ(STATE_INTACT, ask("undisturbed", 0));
}

TEST(recovery, "The faults of copyin(9) and its kin are no violation")
{
	char *unmapped = (char *)PAGE_SIZE;
	long before = violations();
	int ends[2];

	ATF_REQUIRE(pipe(ends) == 0);
	ATF_CHECK_ERRNO(EFAULT, write(ends[1], unmapped, 1) == -1);
	ATF_CHECK_ERRNO(EFAULT, open(unmapped, O_RDONLY) == -1);
	ATF_CHECK_INTEQ(before, violations());
}

TEST(exit_to_kernel, "A system call does not return to kernel mode")
{
	long before = violations();

	prepare();
	ATF_CHECK_INTEQ(has_option() ? W_EXITCODE(0, SIGKILL) :
				       W_EXITCODE(STATE_STRAYED, 0),
	    fate("exit_to_kernel", 0));
	ATF_CHECK_INTEQ(before + has_option(), violations());
}

/* The second would fault in the kernel on Intel's CPUs, on the user's stack. */
TEST(exit_to_address, "A return to no user address ends only the process")
{
	long before = violations();

	if (!has_option())
		atf_tc_skip("without \"options CFI_STATE\" this may panic");
	prepare();
	ATF_CHECK_INTEQ(SIGSEGV,
	    WTERMSIG(fate("exit_to_address", ask("idt", 0))));
	ATF_CHECK_INTEQ(SIGBUS,
	    WTERMSIG(fate("exit_to_address", NONCANONICAL)));
	ATF_CHECK_INTEQ(before, violations());
}

/* Each way writes back the byte that it read. */
static void
check_devices(const char *table, bool sealed, bool unmappable)
{
	off_t virtual = ask(table, 0), physical = ask("physical", virtual);
	int mem = open("/dev/mem", O_RDWR), kmem = open("/dev/kmem", O_RDWR);
	int status;
	char byte;

	ATF_REQUIRE(mem != -1 && kmem != -1);
	ATF_REQUIRE(pread(mem, &byte, 1, physical) == 1);
	ATF_CHECK_INTEQ(sealed ? -1 : 1, pwrite(mem, &byte, 1, physical));
	ATF_CHECK_INTEQ(sealed ? -1 : 1, pwrite(kmem, &byte, 1, virtual));

	/* A mapping may be refused at once, or at its first use. */
	if (fork() == 0) {
		volatile char *page = mmap(NULL, PAGE_SIZE,
		    PROT_READ | PROT_WRITE, MAP_SHARED, mem,
		    trunc_page(physical));

		if (page == MAP_FAILED)
			_exit(1);
		page[physical & PAGE_MASK] = byte;
		_exit(0);
	}
	ATF_REQUIRE(wait(&status) != -1);
	ATF_CHECK_INTEQ(unmappable, status != 0);
}

TEST(dev_mem, "/dev/mem and /dev/kmem cannot write the tables")
{
	prepare();
	check_devices("gdt", has_option(), has_option());
	check_devices("idt", has_option(), has_option());
	if (is_protected())
		check_devices("policy", true, has_option());
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, store_tables);
	ATF_TP_ADD_TC(tp, store_ldt);
	ATF_TP_ADD_TC(tp, segment_base);
	ATF_TP_ADD_TC(tp, own_tss);
	ATF_TP_ADD_TC(tp, stray_lidt);
	ATF_TP_ADD_TC(tp, stray_lgdt);
	ATF_TP_ADD_TC(tp, stray_wrmsr);
	ATF_TP_ADD_TC(tp, resume);
	ATF_TP_ADD_TC(tp, nested);
	ATF_TP_ADD_TC(tp, bad_segment);
	ATF_TP_ADD_TC(tp, stray_onfault);
	ATF_TP_ADD_TC(tp, stray_preempted);
	ATF_TP_ADD_TC(tp, recovery);
	ATF_TP_ADD_TC(tp, exit_to_kernel);
	ATF_TP_ADD_TC(tp, exit_to_address);
	ATF_TP_ADD_TC(tp, dev_mem);
	return (atf_no_error());
}
