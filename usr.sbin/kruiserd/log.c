/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Reads the findings that the kernel made itself, above all in slabs that it
 * has since released.  A record's seal proves it, so it needs no confirmation,
 * and can be read even after a reset.
 */

#include "watch.h"

static bool
take_record(struct watch *watch)
{
	struct boot *boot = watch->boot;
	struct kruiser_finding finding;

	if (!kruiser_read_record(&boot->array, boot->identity.ki_key,
		boot->next_record, &finding))
		return (false);
	findings_certain(watch, EVENT_LOGGED_OVERFLOW, &finding);
	boot->next_record++;
	boot->awaiting = false;
	return (true);
}

uint64_t
log_drain(struct watch *watch)
{
	for (unsigned i = 0; i < KRUISER_LOG_SIZE; i++) {
		if (!findings_allowed(watch) || !take_record(watch))
			break;
	}
	return (KRUISER_ACQUIRE(&watch->boot->array.ka_header->kh_logged));
}

static void
skip_to(struct watch *watch, uint64_t record, enum event_kind why)
{
	struct boot *boot = watch->boot;
	struct kruiser_finding place = { .kf_version = boot->beat };

	findings_certain(watch, why, &place);
	boot->next_record = record;
	boot->awaiting = false;
}

/*
 * Notices records that were counted and cannot be read.  The header has been
 * found intact since the count was read, so that is not a reset's debris.
 */
void
log_audit(struct watch *watch, uint64_t logged)
{
	struct boot *boot = watch->boot;
	uint64_t beats;

	if (logged == boot->next_record || !findings_allowed(watch))
		return;
	if (logged < boot->next_record) {
		skip_to(watch, logged, EVENT_BAD_LOG);
		return;
	}
	if (logged - boot->next_record > KRUISER_LOG_SIZE) {
		skip_to(watch, logged - KRUISER_LOG_SIZE, EVENT_LOG_OVERRUN);
		return;
	}

	/* Its writer may still be at work, so it has as long as a heartbeat. */
	if (!boot->awaiting)
		boot->awaited_since = boot->beat;
	boot->awaiting = true;
	beats = (boot->beat - boot->awaited_since) >> KRUISER_STATE_BITS;
	if (beats * 1000 / KRUISER_PULSE_HZ < watch->settings->timeout)
		return;
	while (boot->next_record < logged && findings_allowed(watch)) {
		if (!take_record(watch))
			skip_to(watch, boot->next_record + 1, EVENT_BAD_LOG);
	}
}
