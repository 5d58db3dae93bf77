/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The page identity array is out of reach, and covers the heap.  With
 * security.kruiser.hidden=0, the same reads and writes go through.
 */

#include <sys/param.h>
#include <sys/cpuset.h>
#include <sys/mman.h>
#include <sys/sysctl.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

static int
stray(const char *name, bool write)
{
	uint64_t word = 0;
	size_t size = sizeof(word);
	int result;

	result = write ? sysctlbyname(name, NULL, NULL, &word, size) :
			 sysctlbyname(name, &word, &size, NULL, 0);
	return (result == 0 ? 0 : errno);
}

static void
stray_on_each_cpu(bool write)
{
	int expected = number(KRUISER "hidden") ? EFAULT : 0;
	cpuset_t set;

	require_enabled();
	for (long cpu = 0; cpu < number("hw.ncpu"); cpu++) {
		CPU_SETOF(cpu, &set);
		ATF_REQUIRE_EQ(0,
		    cpuset_setaffinity(CPU_LEVEL_WHICH, CPU_WHICH_PID, -1,
			sizeof(set), &set));
		ATF_CHECK_EQ(expected, stray(MODULE "direct_map", write));
		ATF_CHECK_EQ(EFAULT, stray(MODULE "window", write));
	}
}

TEST(stray_read, "Kernel code faults when it reads the array")
{
	stray_on_each_cpu(false);
}

TEST(stray_write, "Kernel code faults when it writes the array")
{
	stray_on_each_cpu(true);
}

TEST(unmapped, "No page table of an address space leads to the array")
{
	require_enabled();
	if (number(KRUISER "hidden"))
		ATF_CHECK_EQ(0, number(MODULE "mapped"));
	else
		ATF_CHECK(
		    number(MODULE "mapped") >= number(KRUISER "array_bytes"));
}

TEST(dev_mem, "mem(4) neither reads nor maps the array")
{
	off_t start = number(MODULE "region");
	uint64_t word;
	int mem;

	require_enabled();
	ATF_REQUIRE((mem = open("/dev/mem", O_RDONLY)) != -1);
	if (number(KRUISER "hidden"))
		ATF_CHECK_ERRNO(EFAULT,
		    pread(mem, &word, sizeof(word), start) == -1);
	else
		ATF_CHECK(
		    pread(mem, &word, sizeof(word), start) == sizeof(word));
	ATF_CHECK(pread(mem, &word, sizeof(word), 0) == sizeof(word));
	ATF_CHECK(mmap(NULL, PAGE_SIZE, PROT_READ, MAP_SHARED, mem, start) ==
	    MAP_FAILED);
}

TEST(coverage, "Every malloc class is covered, and 90% of zones")
{
	const char *line, *report;
	long all, covered;

	require_enabled();
	report = text(KRUISER "coverage");
	printf("%s\n", report);
	ATF_CHECK(strstr(report, "\nmalloc-") == NULL);
	ATF_REQUIRE((line = strstr(report, "\nzones covered:")) != NULL);
	ATF_REQUIRE_EQ(2,
	    sscanf(line, "\nzones covered: %ld of %ld", &covered, &all));
	ATF_CHECK_MSG(covered * 10 >= all * 9, "%ld of %ld", covered, all);
}

TEST(settings, "Values out of range are refused, and change nothing")
{
	require_enabled();
	ATF_CHECK_EQ(EINVAL, set_number(KRUISER "share", 501));
	ATF_CHECK_EQ(EINVAL, set_number(KRUISER "share", -1));
	ATF_CHECK_EQ(EINVAL, set_number(KRUISER "panic", 2));
	ATF_CHECK_EQ(500, number(KRUISER "share"));
	ATF_CHECK_EQ(0, number(KRUISER "panic"));
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, stray_read);
	ATF_TP_ADD_TC(tp, stray_write);
	ATF_TP_ADD_TC(tp, unmapped);
	ATF_TP_ADD_TC(tp, dev_mem);
	ATF_TP_ADD_TC(tp, coverage);
	ATF_TP_ADD_TC(tp, settings);
	return (atf_no_error());
}
