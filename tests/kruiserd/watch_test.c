/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the reader says of a guest, in simulated time.  The argument names a
 * scenario.
 */

#include "kernel.h"
#include "watch.h"

#define MIB	   (1UL << 20)
/* There is no memory from 8 to 12 MiB. */
#define HOLE_PAGE  2100
#define HIGH_PAGE  3900
#define MAX_EVENTS 100000
#define ROUND	   100
#define TIMEOUT	   5000

/* The events since the last check are exactly these. */
#define EXPECT(...)      \
	expect(__LINE__, \
	    (const uint32_t[]){ __VA_ARGS__ __VA_OPT__(, ) EVENT_KINDS })

enum activity {
	RUNS,
	SILENT,
	PAUSED
};

static const struct settings settings = { ROUND, TIMEOUT };
static struct kernel kernel;
static struct watch watch;
static struct event events[MAX_EVENTS];
static size_t nevents;
static uint64_t now = 1000;

static void
collect(struct watch *from, const struct event *event)
{
	REQUIRE(from == &watch && nevents < MAX_EVENTS);
	events[nevents++] = *event;
}

static void
expect(int line, const uint32_t *kinds)
{
	size_t i = 0;

	while (i < nevents && events[i].kind == kinds[i])
		i++;
	if (i != nevents || kinds[i] != EVENT_KINDS)
		errx(1, "line %d: event %zu of %zu is %u, not %u", line, i,
		    nevents, i < nevents ? events[i].kind : EVENT_KINDS,
		    kinds[i]);
	nevents = 0;
}

static size_t
count(enum event_kind kind)
{
	size_t n = 0;

	for (size_t i = 0; i < nevents; i++)
		n += events[i].kind == kind;
	return (n);
}

static void
pass(uint64_t milliseconds, enum activity activity)
{
	for (uint64_t end = now + milliseconds; now < end; now++) {
		if (activity != PAUSED)
			kernel_tick(&kernel);
		if (activity == RUNS && now % (1000 / KRUISER_PULSE_HZ) == 7)
			kruiser_beat(&kernel.array, KRUISER_RUNNING);
		while (watch_step(&watch, now) <= now)
			continue;
	}
}

static void
boot(uint64_t address)
{
	kernel_boot(&kernel, address, now);
	REQUIRE(kernel_add(&kernel, 1, 64, "early"));
	kruiser_rekey(&kernel.array, key_from(~now));
	REQUIRE(kernel_add(&kernel, HIGH_PAGE, 32, "late"));
	pass(600, RUNS);
}

static void
scribble(void)
{
	memset(kernel_page(&kernel, 1), 0xaf, KRUISER_PAGE_SIZE);
}

/* At every phase of the rounds and the beats. */
static void
overflow_within_two_rounds(void)
{
	for (uint32_t i = 0; i < 100; i++) {
		kernel_overflow(&kernel, HIGH_PAGE, i);
		pass(2 * ROUND, RUNS);
		EXPECT(EVENT_OVERFLOW);
		REQUIRE(events[0].finding.kf_object ==
		    DIRECT_MAP + HIGH_PAGE * KRUISER_PAGE_SIZE + 32 * (i + 1));
		REQUIRE(strcmp(events[0].name, "late") == 0);
		REQUIRE(events[0].objects == 63 + 127);
		pass(1, RUNS);
	}
}

static void
once_for_each_life(void)
{
	for (int life = 0; life < 3; life++) {
		kernel_overflow(&kernel, 1, 5);
		pass(10 * ROUND, RUNS);
		REQUIRE(kernel_remove(&kernel, 1));
		REQUIRE(kernel_add(&kernel, 1, 64, "early"));
		pass(10 * ROUND, RUNS);
		EXPECT(EVENT_OVERFLOW);
	}
}

static void
released_at_once(void)
{
	kernel_overflow(&kernel, 1, 5);
	REQUIRE(kernel_remove(&kernel, 1));
	scribble();
	pass(ROUND, RUNS);
	EXPECT(EVENT_LOGGED_OVERFLOW);
	pass(2 * TIMEOUT, RUNS);
	EXPECT();
}

static void
rounds_start_anywhere(void)
{
	uint32_t quarters[4] = { 0 };

	for (int i = 0; i < 400; i++) {
		pass(ROUND, RUNS);
		quarters[watch.boot->cursor * 4 / kernel.array.ka_npages]++;
	}
	for (int i = 0; i < 4; i++)
		REQUIRE(quarters[i] > 20);
}

static void
clean_reboot(void)
{
	kernel_overflow(&kernel, 1, 0);
	REQUIRE(kernel_remove(&kernel, 1));
	kruiser_beat(&kernel.array, KRUISER_HALTED);
	memset(kernel_page(&kernel, HIGH_PAGE), 0, KRUISER_PAGE_SIZE);
	pass(2 * TIMEOUT, PAUSED);
	EXPECT(EVENT_LOGGED_OVERFLOW, EVENT_HALTED);
	boot(4 * MIB);
	kernel_overflow(&kernel, 1, 0);
	pass(2 * ROUND, RUNS);
	EXPECT(EVENT_WATCHING, EVENT_OVERFLOW);
	kruiser_beat(&kernel.array, KRUISER_PANICKED);
	pass(30 * TIMEOUT, PAUSED);
	EXPECT(EVENT_PANICKED, EVENT_ABSENT);
}

/* The firmware's writes to the old heap are not overflows. */
static void
reset(void)
{
	for (uint64_t address = 2 * MIB; address <= 4 * MIB;
	    address += 2 * MIB) {
		scribble();
		pass(1000, PAUSED);
		boot(address);
		pass(TIMEOUT, RUNS);
		REQUIRE(count(address == 2 * MIB ? EVENT_OVERWRITTEN :
						   EVENT_REPLACED) == 1);
		REQUIRE(count(EVENT_UNCONFIRMED) == 8);
		REQUIRE(nevents == 10 && events[9].kind == EVENT_WATCHING);
		nevents = 0;
	}
}

static void
paused(void)
{
	pass(ROUND, PAUSED);
	kernel_overflow(&kernel, 1, 0);
	pass(10 * TIMEOUT, PAUSED);
	EXPECT(EVENT_UNCONFIRMED, EVENT_STOPPED);
	pass(TIMEOUT, RUNS);
	EXPECT(EVENT_RESUMED, EVENT_OVERFLOW);
}

static void
silenced(void)
{
	pass(TIMEOUT - ROUND, SILENT);
	EXPECT();
	pass(2 * ROUND, SILENT);
	EXPECT(EVENT_SILENCED);
	kernel_overflow(&kernel, 1, 0);
	pass(2 * ROUND, SILENT);
	EXPECT(EVENT_OVERFLOW);
}

static void
forged_pulses(void)
{
	uint64_t *pulse = &kernel.array.ka_header->kh_pulse, old = *pulse;

	pass(ROUND, RUNS);
	*pulse = old;
	pass(ROUND, SILENT);
	EXPECT(EVENT_OVERWRITTEN);
	pass(600, RUNS);
	EXPECT(EVENT_WATCHING);
	*pulse += KRUISER_HALTED - KRUISER_RUNNING;
	pass(ROUND, SILENT);
	EXPECT(EVENT_OVERWRITTEN);
}

static void
tampering(void)
{
	struct kruiser_entry *entries = kernel.array.ka_entries;
	uint32_t *versions = kernel.array.ka_versions;

	for (uint32_t page = 10; page < 14; page++)
		REQUIRE(kernel_add(&kernel, page, 64, "zone"));
	pass(ROUND, RUNS);

	versions[10]++;
	pass(3 * ROUND, RUNS);
	EXPECT(EVENT_NO_RECEIPT);
	REQUIRE(events[0].finding.kf_page == 10);
	versions[11] = 0;
	pass(3 * ROUND, RUNS);
	EXPECT(EVENT_OLD_VERSION);
	entries[12].ke_count--;
	pass(3 * ROUND, RUNS);
	EXPECT(EVENT_CHANGED_ENTRY);
	entries[13].ke_count = 65;
	pass(3 * ROUND, RUNS);
	EXPECT(EVENT_BAD_ENTRY);
	entries[HOLE_PAGE] = entries[1];
	versions[HOLE_PAGE] = 1;
	pass(3 * ROUND, RUNS);
	EXPECT(EVENT_BAD_ENTRY);
	kernel.array.ka_header->kh_identity.ki_npages--;
	pass(ROUND, RUNS);
	EXPECT(EVENT_OVERWRITTEN);
}

static void
altered_log(void)
{
	struct kruiser_header *header = kernel.array.ka_header;

	kernel_overflow(&kernel, 1, 0);
	kernel_overflow(&kernel, 1, 1);
	REQUIRE(kernel_remove(&kernel, 1));
	header->kh_log[0].kr_finding[0]++;
	pass(TIMEOUT + 3 * ROUND, RUNS);
	EXPECT(EVENT_BAD_LOG, EVENT_LOGGED_OVERFLOW);
	header->kh_logged = 0;
	header->kh_log[0].kr_seal = 0;
	pass(ROUND, RUNS);
	EXPECT(EVENT_BAD_LOG);
}

static void
log_overrun(void)
{
	REQUIRE(kernel_add(&kernel, 2, 8, "tiny"));
	memset(kernel_page(&kernel, 2), 0, KRUISER_PAGE_SIZE);
	REQUIRE(kernel_remove(&kernel, 2));
	pass(2 * ROUND, RUNS);
	REQUIRE(count(EVENT_LOG_OVERRUN) == 1);
	REQUIRE(count(EVENT_LOGGED_OVERFLOW) == KRUISER_LOG_SIZE);
}

/* Reports are paced, and none is dropped while the kernel lasts. */
static void
many_findings(void)
{
	for (uint32_t page = 2; page < 5; page++) {
		REQUIRE(kernel_add(&kernel, page, 8, "tiny"));
		memset(kernel_page(&kernel, page), 0, KRUISER_PAGE_SIZE);
	}
	pass(1000, RUNS);
	REQUIRE(count(EVENT_OVERFLOW) == 1000 && count(EVENT_FLOOD) == 1);
	nevents = 0;
	pass(3 * REFILL_MS, RUNS);
	EXPECT(EVENT_OVERFLOW, EVENT_OVERFLOW, EVENT_OVERFLOW);
	now += 600 * REFILL_MS;
	kruiser_beat(&kernel.array, KRUISER_RUNNING);
	pass(TIMEOUT, RUNS);
	REQUIRE(nevents == 3 * 512 - 1003 && count(EVENT_OVERFLOW) == nevents);
}

static void
many_boots(void)
{
	for (int i = 0; i < 50; i++)
		boot(2 * MIB);
	REQUIRE(count(EVENT_WATCHING) >= BOOTS_BURST - 1 &&
	    count(EVENT_WATCHING) <= BOOTS_BURST + 3);
}

/* Makes slabs, with no heartbeat and no clock. */
static void
live_in_secret(void)
{
	for (uint32_t page = 100; page < 200; page++) {
		REQUIRE(kernel_add(&kernel, page, 64, "zone"));
		pass(ROUND, PAUSED);
	}
}

static void
feigned_halt(void)
{
	kruiser_beat(&kernel.array, KRUISER_HALTED);
	/* At a halted kernel's prompt the clock runs, and caches are freed. */
	pass(TIMEOUT, SILENT);
	REQUIRE(kernel_remove(&kernel, HIGH_PAGE));
	pass(3 * TIMEOUT, SILENT);
	EXPECT(EVENT_HALTED);
	kernel_overflow(&kernel, 1, 0);
	live_in_secret();
	EXPECT(EVENT_SILENCED, EVENT_OVERFLOW);
}

static void
feigned_pause(void)
{
	pass(2 * TIMEOUT, PAUSED);
	live_in_secret();
	EXPECT(EVENT_STOPPED, EVENT_SILENCED);
}

static void
overrun_by_last_scan(void)
{
	REQUIRE(kernel_add(&kernel, 2, 8, "tiny"));
	memset(kernel_page(&kernel, 2), 0, KRUISER_PAGE_SIZE);
	REQUIRE(kernel_remove(&kernel, 2));
	kruiser_beat(&kernel.array, KRUISER_HALTED);
	pass(ROUND, PAUSED);
	REQUIRE(count(EVENT_LOG_OVERRUN) == 1 && count(EVENT_HALTED) == 1);
	REQUIRE(count(EVENT_LOGGED_OVERFLOW) == KRUISER_LOG_SIZE);
}

/* A forgery that moves between two pauses has not beaten during either. */
static void
rival_across_pauses(void)
{
	struct kernel forged = { .memory = kernel.memory };

	kernel_boot(&forged, 6 * MIB, 99);
	for (int i = 0; i < 2; i++) {
		pass(2 * TIMEOUT, PAUSED);
		pass(ROUND, RUNS);
		kruiser_beat(&forged.array, KRUISER_RUNNING);
		EXPECT(EVENT_STOPPED, EVENT_RESUMED);
	}
}

static void
too_many_to_remember(void)
{
	struct kruiser_finding finding = { 0 };

	for (; finding.kf_page < 70000; finding.kf_page++)
		findings_certain(&watch, EVENT_LOGGED_OVERFLOW, &finding);
	REQUIRE(count(EVENT_FORGOTTEN) == 1 &&
	    count(EVENT_LOGGED_OVERFLOW) == 70000);
}

/* A process in the guest can make a header of its own. */
static void
rival(void)
{
	struct kernel forged = { .memory = kernel.memory };

	kernel_boot(&forged, 6 * MIB, 99);
	for (int restart = 0; restart < 2; restart++) {
		EXPECT();
		if (restart) {
			watch_end(&watch, now);
			watch_start(&watch, now);
		}
		for (int i = 0; i < 200; i++) {
			kruiser_beat(&forged.array, KRUISER_RUNNING);
			pass(50, RUNS);
		}
	}
	EXPECT(EVENT_UNWATCHED, EVENT_WATCHING, EVENT_RIVAL);
}

static void
unusable(void)
{
	struct kruiser_identity *identity;

	identity = &kernel.array.ka_header->kh_identity;
	kruiser_beat(&kernel.array, KRUISER_HALTED);
	pass(ROUND, PAUSED);
	identity->ki_npages = UINT64_MAX;
	pass(1000, RUNS);
	EXPECT(EVENT_HALTED, EVENT_MISFIT);
	boot(2 * MIB);
	identity->ki_format++;
	pass(1000, RUNS);
	EXPECT(EVENT_WATCHING, EVENT_OVERWRITTEN, EVENT_OTHER_FORMAT);
}

#define SCENARIO(name) { #name, name }

static const struct {
	const char *name;
	void (*play)(void);
} scenarios[] = {
	SCENARIO(overflow_within_two_rounds),
	SCENARIO(once_for_each_life),
	SCENARIO(released_at_once),
	SCENARIO(rounds_start_anywhere),
	SCENARIO(clean_reboot),
	SCENARIO(reset),
	SCENARIO(paused),
	SCENARIO(silenced),
	SCENARIO(forged_pulses),
	SCENARIO(tampering),
	SCENARIO(altered_log),
	SCENARIO(log_overrun),
	SCENARIO(many_findings),
	SCENARIO(many_boots),
	SCENARIO(feigned_halt),
	SCENARIO(feigned_pause),
	SCENARIO(overrun_by_last_scan),
	SCENARIO(rival_across_pauses),
	SCENARIO(too_many_to_remember),
	SCENARIO(rival),
	SCENARIO(unusable),
};

int
main(int argc, char **argv)
{
	REQUIRE(argc == 2);
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		kernel.memory = split_memory(zeroed(12, MIB), 12 * MIB, 8 * MIB,
		    12 * MIB);
		watch = (struct watch){ .settings = &settings,
			.emit = collect,
			.memory = kernel.memory };
		watch_start(&watch, now);
		boot(2 * MIB);
		EXPECT(EVENT_WATCHING);
		scenarios[i].play();
		watch_end(&watch, now);
		return (0);
	}
	errx(1, "%s: no such scenario", argv[1]);
}
