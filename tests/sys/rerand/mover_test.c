/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * When the mover moves, what it reports of pinned mappings, and how it fares
 * while modules come and go.
 */

#include <sys/param.h>
#include <sys/mman.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "support.h"

static double
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec * 1e3 + now.tv_nsec / 1e6);
}

static uint64_t
moves(const char *name)
{
	return (status(name).rs_moves);
}

#define TEST(name) RERAND_TEST(name, "900")

TEST(each_module_has_its_own_period)
{
	load_both();
	ATF_REQUIRE(control(MODULE, true, 20) == 0);
	ATF_REQUIRE(control(PROBE, true, 200) == 0);
	sleep(4);
	ATF_CHECK(moves(PROBE) >= 10);
	ATF_CHECK(moves(MODULE) > 5 * moves(PROBE));
	ATF_CHECK(moves(MODULE) < 15 * moves(PROBE));
}

TEST(period_has_jitter)
{
	const int period = 400, count = 16;
	double last, total, wait;
	int irregular = 0;

	load();
	ATF_REQUIRE(control(MODULE, true, period) == 0);
	WAIT_UNTIL(moves(MODULE) > 0);
	total = 0;
	for (int i = 0; i < count; i++) {
		last = now_ms();
		WAIT_UNTIL(moves(MODULE) > 1U + i);
		wait = now_ms() - last;
		total += wait;
		irregular += wait < 0.95 * period || wait > 1.05 * period;
	}
	ATF_CHECK(irregular >= count / 3);
	ATF_CHECK(total > 0.8 * period * count && total < 1.2 * period * count);
}

/* Of two equal periods with jitter, about one move in four falls together. */
TEST(moves_that_fall_together_share_a_shootdown)
{
	uint64_t moved, shootdowns;

	load_both();
	shootdowns = ask(RERAND_PROBE_SHOOTDOWNS, 0);
	ATF_REQUIRE(control(MODULE, true, 10) == 0);
	move_at(PROBE, 10, 300);
	ATF_REQUIRE(control(MODULE, false, 0) == 0);
	shootdowns = ask(RERAND_PROBE_SHOOTDOWNS, 0) - shootdowns;
	moved = moves(MODULE) + moves(PROBE);
	printf("%ju shootdowns for %ju moves\n", (uintmax_t)shootdowns,
	    (uintmax_t)moved);
	ATF_CHECK(shootdowns < moved - moved / 20);
}

TEST(status_gives_the_pins_and_the_oldest_age)
{
	uint64_t address, age;
	pid_t newer, older;

	load();
	older = start_sleeper(&address);
	move_once(MODULE);
	sleep(2);
	newer = start_sleeper(&address);
	move_at(MODULE, 1, 20);
	ATF_CHECK_EQ(2, status(MODULE).rs_pinned);
	ATF_CHECK(status(MODULE).rs_pinned_ms >= 2000);

	age = status(MODULE).rs_pinned_ms;
	finish_sleeper(older);
	ATF_CHECK_EQ(1, status(MODULE).rs_pinned);
	ATF_CHECK(status(MODULE).rs_pinned_ms < age);

	finish_sleeper(newer);
	ATF_CHECK_EQ(0, status(MODULE).rs_pinned);
	ATF_CHECK_EQ(0, status(MODULE).rs_pinned_ms);
	WAIT_UNTIL(pinned(MODULE) == 0);
}

TEST(kernel_thread_pins_only_its_own_mapping)
{
	load_both();
	ATF_REQUIRE_EQ(0, ask(RERAND_PROBE_THREAD, 0));
	move_at(PROBE, 1, 500);
	WAIT_UNTIL(pinned(PROBE) <= 1);
	ATF_CHECK_EQ(1, status(PROBE).rs_pinned);
	ATF_CHECK_EQ(0, status(PROBE).rs_skipped);
	ATF_CHECK(kldunload(kldfind(PROBE)) == 0);
}

enum racer {
	ENABLER,
	DISABLER,
	CALLER,
	RACERS
};

struct race {
	atomic_bool over;
	atomic_ulong successes[RACERS];
};

/* Each of these may find the module gone, and must meet no other error. */
static int
race_once(enum racer racer)
{
	static const struct rerand_test_calls calls = RERAND_TEST_CALLS;
	uint64_t answer, x = arc4random();
	size_t size = sizeof(answer);

	if (racer != CALLER) {
		usleep(x % 2000);
		return (control(MODULE, racer == ENABLER, 1));
	}
	if (sysctlbyname(RERAND_TEST_COMPUTE, &answer, &size, &x, sizeof(x)) !=
	    0)
		return (-1);
	ATF_REQUIRE_EQ(rerand_test_mix(&calls, x), answer);
	return (0);
}

TEST(loading_races_with_enabling_and_calls)
{
	struct race *race;
	pid_t pids[RACERS];

	load();
	race = mmap(NULL, sizeof(*race), PROT_READ | PROT_WRITE,
	    MAP_ANON | MAP_SHARED, -1, 0);
	ATF_REQUIRE(race != MAP_FAILED);
	for (int racer = 0; racer < RACERS; racer++) {
		if ((pids[racer] = atf_utils_fork()) != 0)
			continue;
		while (!race->over) {
			if (race_once(racer) == 0)
				race->successes[racer]++;
			else if (errno != ENOENT)
				_exit(errno);
		}
		_exit(0);
	}
	for (int i = 0; i < 40; i++) {
		WAIT_UNTIL(moves(MODULE) > arc4random_uniform(8));
		ATF_REQUIRE(kldunload(kldfind(MODULE)) == 0);
		load();
	}
	race->over = true;
	for (int racer = 0; racer < RACERS; racer++) {
		atf_utils_wait(pids[racer], 0, "", "");
		ATF_CHECK(race->successes[racer] > 0);
	}
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, each_module_has_its_own_period);
	ATF_TP_ADD_TC(tp, period_has_jitter);
	ATF_TP_ADD_TC(tp, moves_that_fall_together_share_a_shootdown);
	ATF_TP_ADD_TC(tp, status_gives_the_pins_and_the_oldest_age);
	ATF_TP_ADD_TC(tp, kernel_thread_pins_only_its_own_mapping);
	ATF_TP_ADD_TC(tp, loading_races_with_enabling_and_calls);
	return (atf_no_error());
}
