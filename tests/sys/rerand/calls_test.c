/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What a call into a moving module gets: its arguments, a stack at a random
 * address, and a key for its return addresses.
 */

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

#include "calls/rerand_calls.h"
#include "support.h"

#define CALLS "rerand_calls"

#define CALLS_TEST(name)                                 \
	ATF_TC_WITH_CLEANUP(name);                       \
	ATF_TC_HEAD(name, tc)                            \
	{                                                \
		atf_tc_set_md_var(tc, "timeout", "120"); \
	}                                                \
	ATF_TC_CLEANUP(name, tc)                         \
	{                                                \
		kldunload(kldfind(CALLS));               \
	}                                                \
	ATF_TC_BODY(name, tc)

#define SUCCEEDS(request, argument) ATF_REQUIRE_INTEQ(0, ask(request, argument))

static void
load_calls(void)
{
	if (!feature_present("rerand"))
		atf_tc_skip("the kernel lacks options RERAND");
	ATF_REQUIRE_MSG(kldload(CALLS) != -1, "%s", strerror(errno));
}

/* Enabling moves a module at once, and it stays enabled. */
static void
move_every(uint32_t period)
{
	uint64_t moves = status(CALLS).rs_moves;

	ATF_REQUIRE(control(CALLS, true, period) == 0);
	WAIT_UNTIL(status(CALLS).rs_moves > moves);
}

static uint64_t
stacks_held(void)
{
	struct rerand_status rs = status(CALLS);

	return (rs.rs_stacks_allocated - rs.rs_stacks_freed);
}

static void
in_threads(u_int count, void *(*function)(void *))
{
	pthread_t threads[count];

	for (uintptr_t i = 0; i < count; i++)
		ATF_REQUIRE(pthread_create(&threads[i], NULL, function,
				(void *)i) == 0);
	for (u_int i = 0; i < count; i++)
		ATF_REQUIRE(pthread_join(threads[i], NULL) == 0);
}

CALLS_TEST(stack_is_borrowed_while_enabled)
{
	uint64_t stack;

	load_calls();
	ATF_CHECK(ask(CALLS_STACK, 0) == 0);
	SUCCEEDS(CALLS_KERNEL, 0);
	SUCCEEDS(CALLS_SIGNATURES, 0);

	move_every(RERAND_PERIOD_MAX);
	ATF_REQUIRE((stack = ask(CALLS_STACK, 0)) > 1);
	SUCCEEDS(CALLS_KERNEL, 0);
	SUCCEEDS(CALLS_SIGNATURES, 0);

	/* An overflow runs into this page, and so into a double fault. */
	ATF_CHECK(ask(CALLS_MAPPED, stack) == 1);
	ATF_CHECK(ask(CALLS_MAPPED, stack - 1) == 0);

	ATF_REQUIRE(control(CALLS, false, 0) == 0);
	ATF_CHECK(ask(CALLS_STACK, 0) == 0);
	ATF_CHECK(stacks_held() == 0);
}

CALLS_TEST(each_move_replaces_stack_and_key)
{
	uint64_t key, key_bits, last_key, last_stack, stack, stack_bits;

	load_calls();
	move_every(RERAND_PERIOD_MAX);
	key = ask(CALLS_KEY, 0);
	stack = ask(CALLS_STACK, 0);
	key_bits = stack_bits = 0;
	for (int i = 0; i < 64; i++) {
		last_key = key;
		last_stack = stack;
		ATF_REQUIRE(ask(CALLS_KEY, 0) == last_key);
		move_every(RERAND_PERIOD_MAX);
		ATF_REQUIRE(ask(CALLS_MAPPED, last_stack) == 0);
		key = ask(CALLS_KEY, 0);
		stack = ask(CALLS_STACK, 0);
		ATF_REQUIRE(key != 0 && key != last_key);
		ATF_REQUIRE(stack > 1 && stack != last_stack);
		key_bits |= key ^ last_key;
		stack_bits |= stack ^ last_stack;
	}
	ATF_CHECK(key_bits == UINT64_MAX);
	ATF_CHECK(__builtin_popcountl(stack_bits) >= 33);
	ATF_CHECK(status(CALLS).rs_stacks_freed >= 64);
}

static atomic_int working;

static void *
work(void *number)
{
	switch ((uintptr_t)number % 4) {
	case 0:
		for (int i = 0; i < 4000; i++)
			SUCCEEDS(i % 2 ? CALLS_KERNEL : CALLS_SIGNATURES, 0);
		atomic_fetch_sub(&working, 1);
		break;
	case 1:
		while (working > 0) {
			SUCCEEDS(CALLS_SPIN, 2);
			usleep(20000);
		}
		break;
	default:
		while (working > 0)
			SUCCEEDS(CALLS_SLEEP, (uintptr_t)number * 4);
	}
	return (NULL);
}

CALLS_TEST(calls_sleep_nest_and_are_interrupted)
{
	struct rerand_status rs;

	load_calls();
	move_every(1);
	working = 8;
	in_threads(4 * working, work);
	rs = status(CALLS);
	printf("%ju calls, %ju without a stack, %ju moves, %ju stacks\n",
	    rs.rs_calls, rs.rs_stack_misses, rs.rs_moves,
	    rs.rs_stacks_allocated);
	ATF_CHECK(rs.rs_moves > 10);
	ATF_CHECK(rs.rs_stack_misses < rs.rs_calls / 1000);
	ATF_REQUIRE(control(CALLS, false, 0) == 0);
	WAIT_UNTIL(pinned(CALLS) == 0);
}

static pthread_barrier_t ready;
static u_int crowd;

static void *
wait_inside(void *number __unused)
{
	pthread_barrier_wait(&ready);
	SUCCEEDS(CALLS_WAIT, crowd);
	return (NULL);
}

static void
gather(u_int threads)
{
	ATF_REQUIRE(pthread_barrier_init(&ready, NULL, threads) == 0);
	in_threads(threads, wait_inside);
	printf("%ju of %u without a stack\n", status(CALLS).rs_stack_misses,
	    threads);
}

/* A few calls may come while the mover waits for a processor. */
CALLS_TEST(pool_follows_a_burst)
{
	load_calls();
	move_every(RERAND_PERIOD_MAX);
	crowd = 1200;
	gather(crowd);
	ATF_CHECK(status(CALLS).rs_stack_misses < crowd / 10);
	ATF_CHECK(stacks_held() > crowd - crowd / 10);

	move_every(RERAND_PERIOD_MAX);
	WAIT_UNTIL(stacks_held() < crowd - crowd / 4);
}

static void *
stall_mover(void *unused __unused)
{
	SUCCEEDS(CALLS_STALL, crowd);
	return (NULL);
}

CALLS_TEST(call_without_a_stack_stays_and_is_counted)
{
	const u_int extra = 20;
	pthread_t thread;

	load_calls();
	move_every(RERAND_PERIOD_MAX);
	crowd = stacks_held() + extra;
	ATF_REQUIRE(pthread_create(&thread, NULL, stall_mover, NULL) == 0);
	WAIT_UNTIL(ask(CALLS_WAITING, 0) > 0);
	gather(crowd - 1);
	ATF_REQUIRE(pthread_join(thread, NULL) == 0);
	ATF_CHECK(status(CALLS).rs_stack_misses >= extra / 2);
	ATF_CHECK(status(CALLS).rs_stack_misses < crowd);
}

CALLS_TEST(exit_gives_back_stack_and_mapping)
{
	int64_t before;

	load_calls();
	move_every(1);
	before = stacks_held();
	for (int i = 0; i < 200; i++) {
		SUCCEEDS(CALLS_EXIT, 0);
		usleep(2000);
	}
	ATF_CHECK((int64_t)stacks_held() - before < 100);
	ATF_CHECK(status(CALLS).rs_skipped == 0);
	move_every(1);
	ATF_REQUIRE(control(CALLS, false, 0) == 0);
	WAIT_UNTIL(pinned(CALLS) == 0);
}

static void *
jump_across_stacks(void *unused __unused)
{
	SUCCEEDS(CALLS_LONGJMP, 1);
	return (NULL);
}

/* The outer call comes before the module lends stacks, and so has none. */
CALLS_TEST(longjmp_gives_back_stack)
{
	pthread_t thread;
	uint64_t calls;

	load_calls();
	calls = status(CALLS).rs_calls;
	ATF_REQUIRE(
	    pthread_create(&thread, NULL, jump_across_stacks, NULL) == 0);
	WAIT_UNTIL(status(CALLS).rs_calls > calls + 2);
	move_every(1);
	ATF_REQUIRE(pthread_join(thread, NULL) == 0);
}

CALLS_TEST(longjmp_gives_back_mapping)
{
	load_calls();
	move_every(1);
	for (int i = 0; i < 100; i++)
		SUCCEEDS(CALLS_LONGJMP, 0);
	move_every(1);
	ATF_REQUIRE(control(CALLS, false, 0) == 0);
	WAIT_UNTIL(pinned(CALLS) == 0);
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, stack_is_borrowed_while_enabled);
	ATF_TP_ADD_TC(tp, each_move_replaces_stack_and_key);
	ATF_TP_ADD_TC(tp, calls_sleep_nest_and_are_interrupted);
	ATF_TP_ADD_TC(tp, exit_gives_back_stack_and_mapping);
	ATF_TP_ADD_TC(tp, longjmp_gives_back_stack);
	ATF_TP_ADD_TC(tp, longjmp_gives_back_mapping);
	ATF_TP_ADD_TC(tp, call_without_a_stack_stays_and_is_counted);
	ATF_TP_ADD_TC(tp, pool_follows_a_burst);
	return (atf_no_error());
}
