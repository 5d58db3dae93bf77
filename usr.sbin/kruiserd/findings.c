/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Decides what is reported: each finding once, only if it is real, and no
 * faster than a log can bear.
 *
 * After a reset the old array stays in memory while the firmware and the loader
 * write over the old heap.  So damage is only a suspect until its kernel has
 * shown life afterwards: the next reading of the heartbeat marks it, and a
 * later beat than that one confirms it.
 */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>

#include "watch.h"

#define MAX_KNOWN	65536
#define KNOWN_SLOTS	(2 * MAX_KNOWN)
#define MAX_UNCONFIRMED 8

struct known {
	uint64_t life; /* page and version */
	uint32_t what; /* a canary's index, or a kind of tampering */
	enum {
		UNSEEN,
		SUSPECTED,
		REPORTED
	} state;
};

void
findings_create(struct boot *boot)
{
	boot->known = zeroed(KNOWN_SLOTS, sizeof(*boot->known));
	boot->suspects = zeroed(MAX_SUSPECTS, sizeof(*boot->suspects));
}

void
findings_destroy(struct boot *boot)
{
	free(boot->known);
	free(boot->suspects);
}

bool
findings_allowed(const struct watch *watch)
{
	return (watch->findings.left > 0);
}

static struct event
make_event(const struct boot *boot, enum event_kind kind,
    const struct kruiser_finding *finding)
{
	struct event event = { .kind = kind };

	if (boot == NULL)
		return (event);
	event.round = boot->round;
	event.objects = boot->objects;
	if (finding != NULL) {
		event.finding = *finding;
		kruiser_read_name(&boot->array, finding->kf_name, event.name);
	}
	return (event);
}

void
findings_notice(struct watch *watch, enum event_kind kind)
{
	struct event event = make_event(watch->boot, kind, NULL);

	watch->emit(watch, &event);
}

/* Forgetting repeats reports, where refusing more would hide new ones. */
static void
make_room(struct watch *watch)
{
	struct boot *boot = watch->boot;

	if (boot->nknown < MAX_KNOWN)
		return;
	memset(boot->known, 0, KNOWN_SLOTS * sizeof(*boot->known));
	boot->nknown = 0;
	findings_notice(watch, EVENT_FORGOTTEN);
}

/* Raises a finding to a state.  False if it had got that far before. */
static bool
promote(struct watch *watch, enum event_kind kind,
    const struct kruiser_finding *finding, unsigned state)
{
	const struct kruiser_key salt = { { watch->salt[0], watch->salt[1] } };
	uint64_t life, slot;
	struct known *known;
	uint32_t what;

	make_room(watch);
	life = (uint64_t)finding->kf_page << 32 | finding->kf_version;
	what = kind <= EVENT_LOGGED_OVERFLOW ? finding->kf_index : kind << 16;
	for (slot = kruiser_hash(salt, &life, 1, what).kk_word[0];; slot++) {
		known = &watch->boot->known[slot % KNOWN_SLOTS];
		if (known->state == UNSEEN ||
		    (known->life == life && known->what == what))
			break;
	}
	if (known->state >= state)
		return (false);
	watch->boot->nknown += known->state == UNSEEN;
	*known = (struct known){ life, what, state };
	return (true);
}

static void
report_once(struct watch *watch, const struct event *event)
{
	if (!promote(watch, event->kind, &event->finding, REPORTED))
		return;
	watch->emit(watch, event);
	if (watch->findings.left == FINDINGS_BURST)
		watch->flooded = false;
	if (findings_allowed(watch))
		watch->findings.left--;
	if (!findings_allowed(watch) && !watch->flooded) {
		watch->flooded = true;
		findings_notice(watch, EVENT_FLOOD);
	}
}

void
findings_certain(struct watch *watch, enum event_kind kind,
    const struct kruiser_finding *finding)
{
	struct event event = make_event(watch->boot, kind, finding);

	report_once(watch, &event);
}

/* What finds no room is not remembered, so a later round finds it again. */
void
findings_suspect(struct watch *watch, enum event_kind kind,
    const struct kruiser_finding *finding)
{
	struct boot *boot = watch->boot;
	struct event event;

	if (boot->nsuspects == MAX_SUSPECTS ||
	    !promote(watch, kind, finding, SUSPECTED))
		return;
	event = make_event(boot, kind, finding);
	boot->suspects[boot->nsuspects++] = event;
}

/* Follows each reading of the heartbeat. */
void
findings_mark(struct boot *boot, bool alive)
{
	if (alive)
		boot->nconfirmed = boot->nmarked;
	boot->nmarked = boot->nsuspects;
}

/* Reports the confirmed suspects, as far as is allowed. */
void
findings_flush(struct watch *watch)
{
	struct boot *boot = watch->boot;
	size_t n;

	for (n = 0; n < boot->nconfirmed && findings_allowed(watch); n++)
		report_once(watch, &boot->suspects[n]);
	boot->nconfirmed -= n;
	boot->nmarked -= n;
	boot->nsuspects -= n;
	memmove(boot->suspects, boot->suspects + n,
	    boot->nsuspects * sizeof(*boot->suspects));
}

/* An overflow may be what ended the kernel, so a few suspects are shown. */
void
findings_unconfirmed(struct watch *watch)
{
	struct boot *boot = watch->boot;
	struct event event;
	unsigned shown = 0;

	for (size_t i = boot->nconfirmed;
	    i < boot->nsuspects && shown < MAX_UNCONFIRMED; i++) {
		event = boot->suspects[i];
		if (event.kind != EVENT_OVERFLOW)
			continue;
		event.kind = EVENT_UNCONFIRMED;
		watch->emit(watch, &event);
		shown++;
	}
}
