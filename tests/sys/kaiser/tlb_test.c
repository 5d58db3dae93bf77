/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * With PCID, user mode's translations outlast a visit to the kernel, which must
 * flush them by name: with INVPCID, or else from inside user mode's tables.
 */

#include <sys/param.h>
#include <sys/mman.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support.h"

#define ROUNDS 20

static volatile char *window;
static size_t size;
static atomic_int asked, answered, stale;

static void
look_for(int round)
{
	for (size_t at = 0; at < size; at += PAGE_SIZE)
		stale += window[at] != round;
}

/* This stays in user mode, so that only the kernel's flush can help it. */
static void *
watch(void *arg __unused)
{
	run_on(number("hw.ncpu") - 1);
	for (int round = 1; round <= ROUNDS; round++) {
		while (asked != round)
			continue;
		look_for(round);
		answered = round;
	}
	return (NULL);
}

/* The old pages stay as they are, so a stale translation shows its round. */
static void
remap(size_t pages)
{
	pthread_t watcher;
	char *all;
	int memory;

	size = pages * PAGE_SIZE;
	MUST(memory = shm_open(SHM_ANON, O_RDWR, 0600));
	MUST(ftruncate(memory, (ROUNDS + 1) * size));
	all = mmap(NULL, (ROUNDS + 1) * size, PROT_READ | PROT_WRITE,
	    MAP_SHARED, memory, 0);
	ATF_REQUIRE(all != MAP_FAILED);
	window = all;
	run_on(0);
	ATF_REQUIRE_EQ(0, pthread_create(&watcher, NULL, watch, NULL));

	for (int round = 1; round <= ROUNDS; round++) {
		memset(all + round * size, round, size);
		look_for(round - 1);
		ATF_REQUIRE_EQ(all,
		    mmap(all, size, PROT_READ, MAP_SHARED | MAP_FIXED, memory,
			round * size));
		look_for(round);
		asked = round;
		while (answered != round)
			continue;
	}
	ATF_CHECK_EQ(0, stale);
}

TEST(page, "A page that is mapped anew is seen at once, on each CPU")
{
	remap(1);
}

TEST(range, "So are several")
{
	remap(8);
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, page);
	ATF_TP_ADD_TC(tp, range);
	return (atf_no_error());
}
