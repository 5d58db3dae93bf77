/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * No call may be inside a mapping that the mover tears down.  A mapping here is
 * heap memory that callers read without atomics, so an early teardown shows as
 * a use after free, a data race or a wrong value.  The two interleavings that
 * the protocol exists for are also forced, step by step.  enter() and leave()
 * do as a wrapper does.
 */

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

static void race(void);
#define RERAND_REFS_RACE() race()

#include <security/rerand/rerand_refs.h>

#define CPUS	4
#define CALLERS 4
#define BANKS	2
#define SLOTS	(BANKS * RERAND_SLOTS)
#define MOVES	20000
#define CALLS	20000

#define REQUIRE(condition) \
	((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static struct rerand_refs refs[1];
static unsigned *mappings[SLOTS];
static unsigned moves, freed;
static atomic_uint calls;
static atomic_bool stop;

/* Runs once, at the next point where the protocol can be overtaken. */
static _Thread_local void (*intruder)(void);
static _Thread_local unsigned seed;

static void
race(void)
{
	void (*run)(void) = intruder;

	intruder = NULL;
	if (run != NULL)
		run();
	else if (seed != 0 && rand_r(&seed) % 64 == 0)
		sched_yield();
}

static atomic_uint current;

void
rerand_refs_switch(struct rerand_refs *switched, unsigned slot)
{
	current = switched->rr_current = slot;
}

static void
leave(unsigned cpu, unsigned slot)
{
	__atomic_fetch_add(rerand_refs_left(refs, cpu, slot), 1,
	    __ATOMIC_RELEASE);
}

static unsigned
enter(unsigned cpu)
{
	for (;;) {
		unsigned slot = current;

		race();
		__atomic_fetch_add(rerand_refs_entered(refs, cpu, slot), 1,
		    __ATOMIC_SEQ_CST);
		if (current == slot)
			return (slot);
		leave(cpu, slot);
	}
}

static void
map(unsigned slot)
{
	REQUIRE((mappings[slot] = malloc(sizeof(unsigned))) != NULL);
	*mappings[slot] = slot;
	rerand_refs_switch(refs, slot);
}

static void
reap(void)
{
	for (unsigned slot = 0; slot < SLOTS; slot++) {
		if (mappings[slot] == NULL ||
		    slot == rerand_refs_current(refs) ||
		    !rerand_refs_idle(refs, slot))
			continue;
		*mappings[slot] = SLOTS;
		free(mappings[slot]);
		mappings[slot] = NULL;
		freed++;
	}
}

/* Takes the lowest free slot, as the kernel does, so slots are soon reused. */
static void
move(void)
{
	for (unsigned slot = 0; slot < SLOTS; slot++) {
		if (mappings[slot] == NULL) {
			map(slot);
			moves++;
			break;
		}
	}
	reap();
}

static void
move_twice(void)
{
	move();
	move();
}

static void
use(unsigned slot)
{
	REQUIRE(mappings[slot] != NULL && *mappings[slot] == slot);
}

static void
overtaken_caller_enters_a_live_mapping(void (*mover)(void))
{
	unsigned slot;

	intruder = mover;
	slot = enter(0);
	REQUIRE(slot == rerand_refs_current(refs));
	use(slot);
	leave(1, slot);
}

static unsigned held;

static void
pass_through_held_slot(void)
{
	++*rerand_refs_entered(refs, 0, held);
	leave(CPUS - 1, held);
}

static void
caller_that_backs_out_hides_no_other(void)
{
	held = enter(1);
	move();
	intruder = pass_through_held_slot;
	REQUIRE(!rerand_refs_idle(refs, held));
	leave(2, held);
	REQUIRE(rerand_refs_idle(refs, held));
}

static void
sleeper_pins_only_its_own_mapping(void)
{
	unsigned slot = enter(0);

	for (int i = 0; i < 4 * SLOTS; i++) {
		move();
		REQUIRE(moves - freed == 1);
	}
	use(slot);
	leave(3, slot);
	reap();
	REQUIRE(moves == freed);
}

static void
each_bank_counts_apart(void)
{
	unsigned slots[SLOTS - 1];

	for (int i = 0; i < SLOTS - 1; i++) {
		slots[i] = enter(i % CPUS);
		move();
	}
	for (unsigned i = SLOTS - 1; i > 0; i--) {
		REQUIRE(moves - freed == i);
		use(slots[i - 1]);
		leave(0, slots[i - 1]);
		reap();
	}
	REQUIRE(moves == freed);
}

/* May nest, sleep, and leave on another CPU. */
static void
call(void)
{
	unsigned slot = enter(rand_r(&seed) % CPUS);

	use(slot);
	if (rand_r(&seed) % 4 == 0)
		call();
	race();
	use(slot);
	leave(rand_r(&seed) % CPUS, slot);
}

static void *
caller(void *number)
{
	seed = (uintptr_t)number + 1;
	while (!stop) {
		call();
		atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
	}
	return (NULL);
}

static void
callers_race_the_mover(void)
{
	pthread_t threads[CALLERS];

	for (uintptr_t i = 0; i < CALLERS; i++)
		REQUIRE(
		    pthread_create(&threads[i], NULL, caller, (void *)i) == 0);
	seed = CALLERS + 1;
	while (moves < MOVES ||
	    atomic_load_explicit(&calls, memory_order_relaxed) < CALLS)
		move();
	stop = true;
	for (int i = 0; i < CALLERS; i++)
		REQUIRE(pthread_join(threads[i], NULL) == 0);
	reap();
	REQUIRE(moves == freed);
}

int
main(void)
{
	for (int i = 0; i < BANKS; i++) {
		refs->rr_banks[i].counts = calloc(CPUS, RERAND_CPU_STRIDE);
		REQUIRE(refs->rr_banks[i].counts != NULL);
	}
	refs->rr_ncpus = CPUS;
	map(0);

	overtaken_caller_enters_a_live_mapping(move);
	overtaken_caller_enters_a_live_mapping(move_twice);
	caller_that_backs_out_hides_no_other();
	sleeper_pins_only_its_own_mapping();
	each_bank_counts_apart();
	callers_race_the_mover();

	free(mappings[rerand_refs_current(refs)]);
	for (int i = 0; i < BANKS; i++)
		free(refs->rr_banks[i].counts);
	return (0);
}
