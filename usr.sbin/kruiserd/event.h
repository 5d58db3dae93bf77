/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the scanner has to say about a guest.  report.c puts it into words.
 */

#ifndef _KRUISERD_EVENT_H_
#define _KRUISERD_EVENT_H_

#include <security/kruiser/kruiser_format.h>

enum event_kind {
	/* Alarms. */
	EVENT_OVERFLOW,
	EVENT_LOGGED_OVERFLOW,
	EVENT_BAD_ENTRY,
	EVENT_CHANGED_ENTRY,
	EVENT_OLD_VERSION,
	EVENT_NO_RECEIPT,
	EVENT_BAD_LOG,
	EVENT_RIVAL,
	EVENT_SILENCED,
	EVENT_OVERWRITTEN,
	EVENT_REPLACED,
	EVENT_TRUNCATED,
	EVENT_LOG_OVERRUN,
	EVENT_WITHHELD,
	EVENT_FLOOD,
	EVENT_FORGOTTEN,
	/* Notices. */
	EVENT_WATCHING,
	EVENT_STOPPED,
	EVENT_RESUMED,
	EVENT_HALTED,
	EVENT_PANICKED,
	EVENT_UNCONFIRMED,
	EVENT_ABSENT,
	EVENT_OTHER_FORMAT,
	EVENT_MISFIT,
	EVENT_UNMAPPABLE,
	EVENT_UNWATCHED,
	EVENT_KINDS
};

struct event {
	uint32_t guest;
	uint32_t kind;
	uint64_t round;	  /* in which it was seen, counted from 1 each boot */
	uint64_t objects; /* in the last whole round */
	/* Of an overflow; tampering with an entry has only the page. */
	struct kruiser_finding finding;
	char name[KRUISER_NAME_SIZE];
};

static inline bool
event_is_alarm(const struct event *event)
{
	return (event->kind < EVENT_WATCHING);
}

#endif /* !_KRUISERD_EVENT_H_ */
