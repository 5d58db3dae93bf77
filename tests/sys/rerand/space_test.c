/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Where modules are placed: how random that is, who can see it, and what it
 * costs in memory.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/sysctl.h>

#include <fcntl.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include "support.h"

#define SAMPLES RERAND_PROBE_SAMPLE_MAX

#define EULER_GAMMA 0.5772156649

/* Enough bits that some samples agree in them, and few enough to count. */
#define WINDOW_BITS 20

static uint64_t samples[SAMPLES];

static sigjmp_buf after_fault;
static volatile register_t fault_error;

static void
take_samples(void)
{
	uint64_t count = SAMPLES;
	size_t size = sizeof(samples);

	ATF_REQUIRE(sysctlbyname(RERAND_PROBE_SAMPLE, samples, &size, &count,
			sizeof(count)) == 0);
	ATF_REQUIRE_EQ(sizeof(samples), size);
}

static u_int
read_uint(const char *name)
{
	u_int value;
	size_t size = sizeof(value);

	ATF_REQUIRE(sysctlbyname(name, &value, &size, NULL, 0) == 0);
	return (value);
}

static bool
is_in_kernel_map(uint64_t address)
{
	uint64_t low;
	size_t size = sizeof(low);

	ATF_REQUIRE(
	    sysctlbyname("vm.min_kernel_address", &low, &size, NULL, 0) == 0);
	return (address >= low);
}

static int
compare(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;

	return ((x > y) - (x < y));
}

/*
 * Estimates entropy from the gaps between sorted values, whose logarithms fall
 * short of that of the mean gap by Euler's constant.  It takes the density to
 * be smooth within a gap; window_entropy() checks that.
 */
static double
spacing_entropy(int64_t *values, size_t count)
{
	double sum = 0;

	qsort(values, count, sizeof(*values), compare);
	for (size_t i = 1; i < count; i++)
		sum += log((double)count * MAX(values[i] - values[i - 1], 1));
	return ((sum / (count - 1) + EULER_GAMMA) / M_LN2);
}

/* Estimates the entropy of some bits from how many pairs agree in them. */
static double
window_entropy(int shift)
{
	static uint32_t seen[1 << WINDOW_BITS];
	uint64_t pairs = 0;

	memset(seen, 0, sizeof(seen));
	for (size_t i = 0; i < SAMPLES; i++)
		pairs += seen[(samples[i] >> shift) % nitems(seen)]++;
	return (log2(SAMPLES * (SAMPLES - 1.0) / 2 / pairs));
}

static uint64_t
load_address(int id)
{
	struct kld_file_stat stat = { .version = sizeof(stat) };

	ATF_REQUIRE(kldstat(id, &stat) == 0);
	return ((uintptr_t)stat.address);
}

static bool
read_kernel(uint64_t address, uint64_t *word)
{
	ssize_t size;
	int fd;

	ATF_REQUIRE((fd = open("/dev/kmem", O_RDONLY)) != -1);
	size = pread(fd, word, sizeof(*word), address);
	ATF_REQUIRE(size == sizeof(*word) || errno == EFAULT);
	close(fd);
	return (size == sizeof(*word));
}

static void
note_fault(int number __unused, siginfo_t *info __unused, void *context)
{
	fault_error = ((ucontext_t *)context)->uc_mcontext.mc_err;
	siglongjmp(after_fault, 1);
}

/* The error code of the page fault that reading an address causes. */
static register_t
fault_at(uint64_t address)
{
	struct sigaction action = {
		.sa_sigaction = note_fault,
		.sa_flags = SA_SIGINFO,
	};

	ATF_REQUIRE(sigaction(SIGSEGV, &action, NULL) == 0);
	if (sigsetjmp(after_fault, 1) == 0)
		atf_tc_fail("read %d", *(volatile char *)address);
	return (fault_error);
}

static void
require_no_foreign_code(void)
{
	size_t size;

	ATF_REQUIRE(
	    sysctlbyname("security.cfi.admit", NULL, &size, NULL, 0) == 0);
	if (size > 1)
		atf_tc_skip("security.cfi.admit keeps fixed parts near");
}

#define TEST(name) RERAND_TEST(name, "600")

TEST(sampled_addresses_have_the_entropy_claimed)
{
	static int64_t pages[SAMPLES], steps[SAMPLES - 1];
	double bits, step_bits;
	uint64_t claimed;

	load_both();
	take_samples();
	for (size_t i = 0; i < SAMPLES; i++) {
		pages[i] = samples[i] >> PAGE_SHIFT;
		if (i > 0)
			steps[i - 1] = pages[i] - pages[i - 1];
	}
	bits = spacing_entropy(pages, nitems(pages));
	step_bits = spacing_entropy(steps, nitems(steps));
	claimed = status(MODULE).rs_entropy_bits;
	printf("%.2f bits in an address, %.2f in a step; %ju claimed\n", bits,
	    step_bits, (uintmax_t)claimed);

	ATF_CHECK(claimed >= (read_uint("vm.pmap.la57") ? 43 : 33));
	ATF_CHECK(bits >= claimed);
	ATF_CHECK(step_bits >= claimed);
	for (u_int shift = 0; shift + WINDOW_BITS < claimed; shift += 4)
		ATF_CHECK(
		    window_entropy(PAGE_SHIFT + shift) > WINDOW_BITS - 0.25);
}

TEST(fixed_part_is_somewhere_new_at_each_load)
{
	uint64_t first, pages, varied = 0;

	load_both();
	pages = ask(RERAND_PROBE_PAGES, 0);
	require_no_foreign_code();
	first = load_address(kldfind(MODULE));
	for (int i = 0; i < 12; i++) {
		ATF_REQUIRE(kldunload(kldfind(MODULE)) == 0);
		load();
		ATF_CHECK(!is_in_kernel_map(load_address(kldfind(MODULE))));
		varied |= load_address(kldfind(MODULE)) ^ first;
	}

	/* One bit in 4,096 stays the same by chance. */
	ATF_CHECK(__bitcount64(varied) >= 31);

	/* A leak would be of two tables or more for each load. */
	ATF_CHECK(ask(RERAND_PROBE_PAGES, 0) < pages + 12);
}

/* This takes in those that the boot loader brought. */
TEST(every_module_is_outside_the_kernel_map)
{
	load();
	require_no_foreign_code();
	for (int id = kldnext(kldnext(0)); id > 0; id = kldnext(id))
		ATF_CHECK_MSG(!is_in_kernel_map(load_address(id)), "file %d",
		    id);
}

TEST(reference_that_cannot_reach_is_refused)
{
	load_both();
	require_no_foreign_code();
	ATF_CHECK_ERRNO(ENOEXEC, kldload("rerand_near") == -1);
	ATF_CHECK_EQ(0,
	    system("dmesg | tail -n 5 | grep -q "
		   "'rerand_near.ko: cannot reach rerand_probe_zero'"));
}

TEST(kmem_reads_only_what_is_mapped)
{
	uint64_t address, before, after;

	load();
	ATF_CHECK(read_kernel(load_address(kldfind(MODULE)), &before));
	address = ask(RERAND_TEST_WHERE, 0);
	ATF_REQUIRE(read_kernel(address, &before));
	move_once(MODULE);
	WAIT_UNTIL(!read_kernel(address, &after));
	ATF_REQUIRE(read_kernel(ask(RERAND_TEST_WHERE, 0), &after));
	ATF_CHECK_EQ(before, after);
}

TEST(kernel_maps_lists_no_mapping)
{
	uint64_t address, end, entry, half, start;
	char *line, *text;
	size_t size = 1 << 24;
	int ranges = 0;

	load();
	address = ask(RERAND_TEST_WHERE, 0);

	/* Its entry in the recursive map, which starts the kernel's half. */
	half = 1UL << (read_uint("vm.pmap.la57") ? 56 : 47);
	entry = -half + address % (2 * half) / PAGE_SIZE * sizeof(entry);

	ATF_REQUIRE((text = calloc(1, size + 1)) != NULL);
	ATF_REQUIRE(
	    sysctlbyname("vm.pmap.kernel_maps", text, &size, NULL, 0) == 0);
	while ((line = strsep(&text, "\n")) != NULL) {
		if (sscanf(line, "%lx-%lx", &start, &end) != 2)
			continue;
		ATF_CHECK_MSG(address < start || address >= end, "%s", line);
		ATF_CHECK_MSG(entry < start || entry >= end, "%s", line);
		ranges++;
	}
	ATF_CHECK(ranges > 0);
}

TEST(page_fault_does_not_tell_what_is_mapped)
{
	uint64_t address;
	register_t error;

	load();
	address = ask(RERAND_TEST_WHERE, 0);
	error = fault_at(address);
	move_once(MODULE);
	WAIT_UNTIL(ask(RERAND_TEST_ENTRY, address) == 0);
	ATF_CHECK_EQ(error, fault_at(address));

	/* In the user's half it still does. */
	ATF_CHECK(error != fault_at(PAGE_SIZE));
}

TEST(isolated_user_tables_lack_the_space)
{
	uint64_t entry;

	load_both();
	entry = ask(RERAND_PROBE_USER_ENTRY, ask(RERAND_TEST_WHERE, 0));
	ATF_CHECK_EQ(read_uint("vm.pmap.pti") != 0, entry == 0);
}

TEST(memory_is_flat_over_a_million_moves)
{
	uint64_t pages;
	u_int wired;

	/* An enabled module has its stacks replaced too. */
	load_both();
	ATF_REQUIRE(control(MODULE, true, RERAND_PERIOD_MAX) == 0);
	take_samples();
	pages = ask(RERAND_PROBE_PAGES, 0);
	wired = read_uint("vm.stats.vm.v_wire_count");
	while (status(MODULE).rs_moves < SAMPLES + 1000000)
		take_samples();
	printf("%ju moves; pages of the space %ju to %ju, wired %u to %u\n",
	    (uintmax_t)status(MODULE).rs_moves - SAMPLES, (uintmax_t)pages,
	    (uintmax_t)ask(RERAND_PROBE_PAGES, 0), wired,
	    read_uint("vm.stats.vm.v_wire_count"));

	/* A mapping may straddle tables, and the rest of the system goes on. */
	ATF_CHECK(ask(RERAND_PROBE_PAGES, 0) <= pages + 8);
	ATF_CHECK(read_uint("vm.stats.vm.v_wire_count") <= wired + 256);
	ATF_CHECK_EQ(0, status(MODULE).rs_skipped);
	ATF_CHECK_EQ(status(MODULE).rs_retired, status(MODULE).rs_freed);
}

TEST(thread_stack_is_cleared_when_freed)
{
	const uint64_t word = 0x6b63617473;

	load_both();
	ATF_CHECK(ask(RERAND_PROBE_FREED_STACK, word) != word);
}

TEST(move_is_skipped_when_memory_is_short)
{
	load_both();
	ATF_CHECK_EQ(0, ask(RERAND_PROBE_STARVE, 0));
	ATF_CHECK_EQ(1, status(MODULE).rs_skipped);
	ATF_CHECK(ask(RERAND_TEST_WHERE, 0) != 0);
	move_at(MODULE, 1, 10);
	ATF_CHECK_EQ(1, status(MODULE).rs_skipped);
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, sampled_addresses_have_the_entropy_claimed);
	ATF_TP_ADD_TC(tp, fixed_part_is_somewhere_new_at_each_load);
	ATF_TP_ADD_TC(tp, every_module_is_outside_the_kernel_map);
	ATF_TP_ADD_TC(tp, reference_that_cannot_reach_is_refused);
	ATF_TP_ADD_TC(tp, kmem_reads_only_what_is_mapped);
	ATF_TP_ADD_TC(tp, kernel_maps_lists_no_mapping);
	ATF_TP_ADD_TC(tp, page_fault_does_not_tell_what_is_mapped);
	ATF_TP_ADD_TC(tp, isolated_user_tables_lack_the_space);
	ATF_TP_ADD_TC(tp, memory_is_flat_over_a_million_moves);
	ATF_TP_ADD_TC(tp, move_is_skipped_when_memory_is_short);
	ATF_TP_ADD_TC(tp, thread_stack_is_cleared_when_freed);
	return (atf_no_error());
}
