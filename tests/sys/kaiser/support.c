/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Asking the test module, and reading what user mode's tables show.
 */

#include <sys/param.h>
#include <sys/cpuset.h>
#include <sys/linker.h>
#include <sys/sysctl.h>

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

#define MODULE "kaiser_test"

void
unload_module(void)
{
	int id = kldfind(MODULE);

	if (id != -1)
		(void)kldunload(id);
}

/* Reads a number of any size; amd64 is little-endian. */
static void
require_option(void)
{
	if (!feature_present("kaiser"))
		atf_tc_skip("the kernel has no \"options KAISER\"");
}

bool
is_enabled(void)
{
	require_option();
	return (number("security.kaiser.enabled") != 0);
}

void
require_enabled(void)
{
	if (!is_enabled())
		atf_tc_skip("security.kaiser.enabled is 0");
}

struct kaiser_test_state
ask(enum kaiser_test_request request)
{
	static bool loaded;
	struct kaiser_test_state state;
	size_t size = sizeof(state);

	if (!loaded) {
		require_option();
		ATF_REQUIRE_MSG(kldload(MODULE) != -1,
		    "kldload " MODULE
		    ": %s; docs/kaiser.md says how to build it",
		    strerror(errno));
		loaded = true;
	}
	MUST(sysctlbyname("debug." MODULE, &state, &size, &request,
	    sizeof(request)));
	return (state);
}

void
run_on(int cpu)
{
	cpuset_t set;

	CPU_SETOF(cpu, &set);
	MUST(cpuset_setaffinity(CPU_LEVEL_WHICH, CPU_WHICH_TID, -1, sizeof(set),
	    &set));
}

void
start_storm(void)
{
	if (number("hw.ncpu") < 2)
		atf_tc_skip("NMIs must come from a second CPU");
	run_on(0);
	ask(KAISER_TEST_STORM);
}

struct kaiser_page *
audit(size_t *count)
{
	struct kaiser_page *pages;

	require_option();
	pages = read_pages(getpid(), count);
	ATF_REQUIRE_MSG(pages != NULL, "the audit: %s", strerror(errno));
	return (pages);
}

bool
is_mapped(uint64_t address)
{
	size_t count;
	struct kaiser_page *pages = audit(&count);
	bool found = false;

	for (size_t i = 0; i < count; i++)
		found |= address - pages[i].kp_address < pages[i].kp_size;
	free(pages);
	return (found);
}

uint64_t
bytes_for(enum kaiser_reason reason)
{
	size_t count;
	struct kaiser_page *pages = audit(&count);
	uint64_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += pages[i].kp_reason == reason ? pages[i].kp_size : 0;
	free(pages);
	return (bytes);
}

/*
 * Counts the words whose halves are in these ranges.  A whole bound in one of
 * our registers could itself be saved in those pages.
 */
static int
count_words(uint32_t top_from, uint32_t top_to, uint32_t from, uint32_t to)
{
	size_t count;
	struct kaiser_page *pages = audit(&count);
	uint32_t words[PAGE_SIZE / sizeof(uint64_t)][2];
	int found = 0, memory;

	MUST(memory = open("/dev/mem", O_RDONLY));
	for (size_t i = 0; i < count; i++) {
		/* FreeBSD maps frame 0 for each CPU that is not there. */
		if ((pages[i].kp_flags & KAISER_EXECUTE) != 0 ||
		    pages[i].kp_physical == 0)
			continue;
		ATF_REQUIRE_EQ(PAGE_SIZE,
		    pread(memory, words, PAGE_SIZE, pages[i].kp_physical));
		for (size_t w = 0; w < nitems(words); w++) {
			if (words[w][1] < top_from || words[w][1] > top_to ||
			    words[w][0] < from || words[w][0] > to)
				continue;
			printf("%#lx holds %#x%08x\n",
			    pages[i].kp_address + w * sizeof(*words),
			    words[w][1], words[w][0]);
			found++;
		}
	}
	close(memory);
	free(pages);
	return (found);
}

int
pointers_to(uint64_t address)
{
	return (count_words(address >> 32, address >> 32, address, address));
}

/* docs/placement.md has the ranges. */
int
random_pointers(void)
{
	if (number("vm.pmap.la57") != 0)
		return (count_words(0xff410000, 0xfffeffff, 0, UINT32_MAX));
	return (count_words(0xffff8480, 0xfffff5ff, 0, UINT32_MAX));
}
