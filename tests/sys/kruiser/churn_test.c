/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Correct code gets no report, and the alignments that it had.  The Kyua
 * variable churn_seconds says for how long.  Each CPU allocates and frees,
 * while one process takes all free memory again and again, and UMA is drained.
 */

#include <sys/param.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

#define MOUTHFUL (1 << 20)

/* UMA_RECLAIM_DRAIN_CPU, which frees every slab that it can. */
#define DRAIN_ALL 2

static pid_t
start_churning(long cpu, long ncpus, time_t end)
{
	pid_t child = atf_utils_fork();
	int error = 0, seed;

	if (child != 0)
		return (child);
	for (seed = cpu; error == 0 && time(NULL) < end; seed += ncpus)
		error = set_number(MODULE "churn", seed);
	if (error != 0)
		dprintf(STDOUT_FILENO, "seed %ld: %s\n", seed - ncpus,
		    strerror(error));
	_exit(error != 0);
}

/* It may be killed for want of memory, which is as good as stopping. */
static pid_t
start_hog(void)
{
	long least = number("vm.v_free_min");
	pid_t child = fork();
	char *memory;

	ATF_REQUIRE(child != -1);
	if (child != 0)
		return (child);
	while (number("vm.stats.vm.v_free_count") > least) {
		memory = mmap(NULL, MOUTHFUL, PROT_READ | PROT_WRITE,
		    MAP_ANON | MAP_PRIVATE, -1, 0);
		if (memory == MAP_FAILED)
			_exit(1);

		/* Wiring is the quickest way to take pages, but has a limit. */
		if (mlock(memory, MOUTHFUL) == -1)
			memset(memory, 1, MOUTHFUL);
	}
	sleep(2);
	_exit(0);
}

TEST(churn, "No report, and no lost alignment, under churn and pressure")
{
	time_t end = time(NULL) +
	    atf_tc_get_config_var_as_long_wd(tc, "churn_seconds", 20);
	long findings = number(KRUISER "findings"), ncpus = number("hw.ncpu");
	long refused = number(KRUISER "refused"),
	     rounds = number(KRUISER "rounds");
	long shortages = 0;
	int status;
	pid_t hog, workers[ncpus];

	for (long cpu = 0; cpu < ncpus; cpu++)
		workers[cpu] = start_churning(cpu, ncpus, end);
	while (time(NULL) < end) {
		for (hog = start_hog(); waitpid(hog, &status, WNOHANG) == 0;
		    sleep(1))
			ATF_REQUIRE_EQ(0,
			    set_number("debug.uma_reclaim", DRAIN_ALL));
		shortages += status == 0 || WTERMSIG(status) == SIGKILL;
	}
	for (long cpu = 0; cpu < ncpus; cpu++)
		atf_utils_wait(workers[cpu], 0, "", "");
	await_rounds(2);
	printf("%ld CPUs, %ld rounds, memory ran out %ld times\n", ncpus,
	    number(KRUISER "rounds") - rounds, shortages);
	ATF_CHECK(shortages > 0);
	ATF_CHECK_EQ(findings, number(KRUISER "findings"));
	ATF_CHECK_EQ(refused, number(KRUISER "refused"));
}

TEST(scattered_slab, "A slab outside the direct map, freed through that map")
{
	long findings = number(KRUISER "findings");

	require_enabled();
	ATF_CHECK_EQ(0, set_number(MODULE "scattered", 1));
	ATF_CHECK_EQ(findings, number(KRUISER "findings"));
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, scattered_slab);
	ATF_TP_ADD_TC(tp, churn);
	return (atf_no_error());
}
