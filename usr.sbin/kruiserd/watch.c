/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Follows a guest from kernel to kernel, by the heartbeat and by the clock that
 * the header points to:
 *
 *	beats			it runs
 *	clock alone		silenced, an alarm; the rounds go on
 *	neither			stopped: paused, hung or switched off
 *	a last, sealed beat	halted or panicked; look for the next kernel
 *	header gone		lost, an alarm; likewise
 */

#include <sys/param.h>

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "watch.h"

/* The most running time that one change of the clock stands for. */
#define MAX_TICK_MS   1000
/* A boot may take this many time-outs before it is remarked on. */
#define BOOT_TIMEOUTS 24

void *
zeroed(size_t count, size_t size)
{
	void *memory;

	if ((memory = calloc(count, size)) == NULL)
		err(1, "calloc");
	return (memory);
}

static void
await_kernel(struct watch *watch, uint64_t now)
{
	watch->boot = NULL;
	watch->absent_at = now + BOOT_TIMEOUTS * watch->settings->timeout;
	search_reset(watch);
}

void
watch_start(struct watch *watch, uint64_t now)
{
	arc4random_buf(watch->salt, sizeof(watch->salt));
	watch->pulses = zeroed(howmany(layout_end(&watch->memory.layout),
				   KRUISER_ALIGN),
	    sizeof(*watch->pulses));
	findings_start(watch, now);
	await_kernel(watch, now);
}

static void
attach(struct watch *watch, const struct kruiser_identity *identity,
    uint32_t beat, uint64_t now)
{
	const uint32_t npages = (uint32_t)identity->ki_npages;
	struct boot *boot;

	watch->boot = boot = zeroed(1, sizeof(*boot));
	boot->identity = *identity;
	boot->array = kruiser_array_at(memory_at(&watch->memory,
					   identity->ki_address,
					   kruiser_region_size(npages)),
	    npages);
	boot->beat = beat;
	boot->beat_at = boot->clock_at = now;
	boot->versions = zeroed(npages, sizeof(*boot->versions));
	boot->prints = zeroed(npages, sizeof(*boot->prints));
	findings_create(boot);
	watch->complained = false;
	findings_notice(watch, EVENT_WATCHING);
}

void
watch_drop(struct watch *watch, enum event_kind why, uint64_t now)
{
	struct boot *boot = watch->boot;

	if (boot == NULL)
		return;
	findings_flush(watch, true);
	/* A kernel that says farewell has logged what its last scan found. */
	if (why != EVENT_HALTED && why != EVENT_PANICKED &&
	    boot->health != STOPPED)
		findings_unconfirmed(watch);
	findings_notice(watch, why);
	findings_destroy(boot);
	free(boot->versions);
	free(boot->prints);
	free(boot);
	await_kernel(watch, now);
}

void
watch_end(struct watch *watch, uint64_t now)
{
	watch_drop(watch, EVENT_UNWATCHED, now);
	free(watch->pulses);
}

static void
leave(struct watch *watch, enum event_kind why, uint64_t now)
{
	log_drain(watch, true);
	watch_drop(watch, why, now);
}

static void
look_for_kernel(struct watch *watch, uint64_t now)
{
	struct kruiser_identity identity;
	unsigned found;
	uint32_t beat;

	/* Else a guest could flood the log by pretending to boot. */
	if (!findings_allowed(watch) ||
	    (found = search(watch, now, &identity, &beat)) == 0)
		return;
	if (watch->boot != NULL)
		leave(watch, EVENT_REPLACED, now);
	attach(watch, &identity, beat, now);
	if (found > 1)
		findings_notice(watch, EVENT_RIVAL);
}

static bool
clock_moved(struct watch *watch, uint64_t now)
{
	struct boot *boot = watch->boot;
	const uint32_t *shared;
	uint32_t clock;

	shared = memory_at(&watch->memory, boot->identity.ki_clock,
	    sizeof(*shared));
	if ((clock = KRUISER_LOAD(shared)) == boot->clock)
		return (false);
	boot->silent_for += MIN(now - boot->clock_at, MAX_TICK_MS);
	boot->clock = clock;
	boot->clock_at = now;
	return (true);
}

/* Returns whether the kernel has shown life since the last call. */
static bool
diagnose(struct watch *watch, uint32_t beat, uint64_t now)
{
	const uint64_t timeout = watch->settings->timeout;
	struct boot *boot = watch->boot;
	bool ticked = clock_moved(watch, now);

	if (beat != boot->beat) {
		if (boot->health != BEATING)
			findings_notice(watch, EVENT_RESUMED);
		boot->health = BEATING;
		boot->beat = beat;
		boot->beat_at = boot->clock_at = now;
		boot->silent_for = 0;
		return (true);
	}
	if (boot->health != SILENCED && boot->silent_for >= timeout) {
		boot->health = SILENCED;
		findings_notice(watch, EVENT_SILENCED);
	}
	if (boot->health == BEATING && now - boot->clock_at >= timeout) {
		boot->health = STOPPED;
		findings_unconfirmed(watch);
		findings_notice(watch, EVENT_STOPPED);
	}
	return (boot->health == SILENCED && ticked);
}

static void
listen_to_kernel(struct watch *watch, uint64_t now)
{
	struct boot *boot = watch->boot;
	struct kruiser_identity identity;
	uint32_t beat;

	log_drain(watch, false);
	log_audit(watch);

	/* The pulse is read after whatever has been suspected. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (!read_header(&watch->memory, boot->identity.ki_address, &identity,
		&beat) ||
	    memcmp(&identity, &boot->identity, sizeof(identity)) != 0 ||
	    (int32_t)(beat - boot->beat) < 0) {
		leave(watch, EVENT_OVERWRITTEN, now);
		return;
	}
	findings_mark(boot, diagnose(watch, beat, now));
	findings_flush(watch, false);
	if (kruiser_beat_state(beat) != KRUISER_RUNNING)
		leave(watch,
		    kruiser_beat_state(beat) == KRUISER_HALTED ? EVENT_HALTED :
								 EVENT_PANICKED,
		    now);
}

uint64_t
watch_step(struct watch *watch, uint64_t now)
{
	struct boot *boot;

	if (now >= watch->listen_at) {
		watch->listen_at = now + LISTEN_MS;
		findings_earn(watch, now);
		if (watch->boot != NULL)
			listen_to_kernel(watch, now);
		/* While one beats, another can only be a process's forgery. */
		if (watch->boot == NULL ||
		    now - watch->boot->beat_at >= watch->settings->timeout / 2)
			look_for_kernel(watch, now);
		if (watch->boot == NULL && now >= watch->absent_at) {
			watch->absent_at = UINT64_MAX;
			findings_notice(watch, EVENT_ABSENT);
		}
	}

	if ((boot = watch->boot) == NULL || boot->health == STOPPED)
		return (watch->listen_at);
	if (boot->pages_left == 0 && now >= boot->round_at)
		cruise_begin(watch, now);
	if (boot->pages_left != 0)
		cruise_slice(watch);
	return (boot->pages_left != 0 ? now :
					MIN(watch->listen_at, boot->round_at));
}
