/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Follows a guest from kernel to kernel, by the heartbeat and by two other
 *signs of life: the clock that the header points to, and new slabs, whose
 *canaries only that kernel can make.
 *
 *	beats			it runs
 *	other signs alone	silenced, an alarm
 *	none			stopped: paused, hung or switched off
 *	a last, sealed beat	ended; look for the next kernel
 *	header gone		lost, an alarm unless it had ended
 *
 * The rounds go on in every state, since a kernel may only pretend to end.  Its
 * clock is then no sign: that runs on at a halted kernel's prompt.
 */

#include <sys/param.h>

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "watch.h"

/* It takes at least this many signs of life to find a kernel silenced. */
#define MIN_SIGNS     4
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
refill(struct allowance *allowance, uint64_t burst, uint64_t now)
{
	uint64_t earned = (now - allowance->refilled_at) / REFILL_MS;

	allowance->left = MIN(burst, allowance->left + earned);
	allowance->refilled_at += earned * REFILL_MS;
}

static void
await_kernel(struct watch *watch, uint64_t now)
{
	watch->absent_at = now + BOOT_TIMEOUTS * watch->settings->timeout;
}

void
watch_start(struct watch *watch, uint64_t now)
{
	arc4random_buf(watch->salt, sizeof(watch->salt));
	watch->pulses = zeroed(howmany(layout_end(&watch->memory.layout),
				   KRUISER_ALIGN),
	    sizeof(*watch->pulses));
	watch->searched = false;
	watch->findings = (struct allowance){ FINDINGS_BURST, now };
	watch->boots = (struct allowance){ BOOTS_BURST, now };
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
	boot->beat_at = boot->alive_at = now;
	boot->versions = zeroed(npages, sizeof(*boot->versions));
	boot->prints = zeroed(npages, sizeof(*boot->prints));
	findings_create(boot);
	watch->boots.left--;
	watch->absent_at = UINT64_MAX;
	watch->complained = false;
	findings_notice(watch, EVENT_WATCHING);
}

void
watch_drop(struct watch *watch, enum event_kind why, uint64_t now)
{
	struct boot *boot = watch->boot;

	if (boot == NULL)
		return;
	findings_flush(watch);
	if (boot->nconfirmed > 0)
		findings_notice(watch, EVENT_WITHHELD);
	if (boot->health != ENDED) {
		if (boot->health != STOPPED)
			findings_unconfirmed(watch);
		findings_notice(watch, why);
		await_kernel(watch, now);
	}
	findings_destroy(boot);
	free(boot->versions);
	free(boot->prints);
	free(boot);
	watch->boot = NULL;
	search_reset(watch);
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
	log_drain(watch);
	watch_drop(watch, why, now);
}

static void
look_for_kernel(struct watch *watch, uint64_t now)
{
	struct kruiser_identity identity;
	unsigned found;
	uint32_t beat;

	if (watch->boots.left == 0 ||
	    (found = search(watch, now, &identity, &beat)) == 0)
		return;
	if (watch->boot != NULL)
		leave(watch, EVENT_REPLACED, now);
	search_reset(watch);
	attach(watch, &identity, beat, now);
	if (found > 1)
		findings_notice(watch, EVENT_RIVAL);
}

static bool
has_said_farewell(const struct boot *boot)
{
	return (kruiser_beat_state(boot->beat) != KRUISER_RUNNING);
}

static bool
shows_life(struct watch *watch, uint64_t now)
{
	struct boot *boot = watch->boot;
	const uint32_t *shared;
	uint32_t clock;
	bool alive;

	shared = memory_at(&watch->memory, boot->identity.ki_clock,
	    sizeof(*shared));
	clock = KRUISER_LOAD(shared);
	alive = boot->grown ||
	    (clock != boot->clock && !has_said_farewell(boot));
	boot->clock = clock;
	boot->grown = false;
	if (alive) {
		boot->silent_for += MIN(now - boot->alive_at,
		    watch->settings->timeout / MIN_SIGNS);
		boot->alive_at = now;
	}
	return (alive);
}

/* Returns whether the kernel has run since the last call. */
static bool
diagnose(struct watch *watch, uint32_t beat, uint64_t now)
{
	const uint64_t timeout = watch->settings->timeout;
	struct boot *boot = watch->boot;
	bool alive = shows_life(watch, now);

	if (beat != boot->beat) {
		if (boot->health != BEATING)
			findings_notice(watch, EVENT_RESUMED);
		boot->health = BEATING;
		boot->beat = beat;
		boot->beat_at = boot->alive_at = now;
		boot->silent_for = 0;
		boot->round_at = MIN(boot->round_at,
		    now + watch->settings->interval);
		search_reset(watch);
		return (true);
	}
	if (boot->health != SILENCED && boot->silent_for >= timeout) {
		boot->health = SILENCED;
		watch->absent_at = UINT64_MAX;
		findings_notice(watch, EVENT_SILENCED);
	}
	if (boot->health == BEATING && now - boot->alive_at >= timeout) {
		boot->health = STOPPED;
		findings_unconfirmed(watch);
		findings_notice(watch, EVENT_STOPPED);
	}
	return (boot->health == SILENCED && alive);
}

static void
listen_to_kernel(struct watch *watch, uint64_t now)
{
	struct boot *boot = watch->boot;
	struct kruiser_identity identity;
	uint64_t logged;
	uint32_t beat;

	/* The header is read after the log, and after all that is suspected. */
	logged = log_drain(watch);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (!read_header(&watch->memory, boot->identity.ki_address, &identity,
		&beat) ||
	    memcmp(&identity, &boot->identity, sizeof(identity)) != 0 ||
	    (int32_t)(beat - boot->beat) < 0) {
		leave(watch, EVENT_OVERWRITTEN, now);
		return;
	}
	if (has_said_farewell(boot) && beat != boot->beat) {
		/* No kernel beats after its last beat. */
		boot->health = SILENCED;
		leave(watch, EVENT_OVERWRITTEN, now);
		return;
	}
	findings_mark(boot, diagnose(watch, beat, now));
	findings_flush(watch);
	log_audit(watch, logged);

	if (boot->health == BEATING && has_said_farewell(boot)) {
		log_drain(watch);
		boot->health = ENDED;
		findings_notice(watch,
		    kruiser_beat_state(beat) == KRUISER_HALTED ?
			EVENT_HALTED :
			EVENT_PANICKED);
		await_kernel(watch, now);
	}
}

uint64_t
watch_step(struct watch *watch, uint64_t now)
{
	struct boot *boot;

	if (now >= watch->listen_at) {
		watch->listen_at = now + LISTEN_MS;
		refill(&watch->findings, FINDINGS_BURST, now);
		refill(&watch->boots, BOOTS_BURST, now);
		if (watch->boot != NULL)
			listen_to_kernel(watch, now);
		/* While one beats, another can only be a process's forgery. */
		if (watch->boot == NULL || watch->boot->health == ENDED ||
		    now - watch->boot->beat_at >= watch->settings->timeout / 2)
			look_for_kernel(watch, now);
		if (now >= watch->absent_at) {
			watch->absent_at = UINT64_MAX;
			findings_notice(watch, EVENT_ABSENT);
		}
	}

	if ((boot = watch->boot) == NULL)
		return (watch->listen_at);
	if (boot->pages_left == 0 && now >= boot->round_at)
		cruise_begin(watch, now);
	if (boot->pages_left != 0)
		cruise_slice(watch);
	return (boot->pages_left != 0 ? now :
					MIN(watch->listen_at, boot->round_at));
}
