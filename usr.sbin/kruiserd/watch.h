/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The reader of one guest's memory.  It makes no system call but to allocate,
 * and is told the time, in milliseconds.
 *
 * The guest may write anything at any moment.  So each value is loaded once and
 * checked before use, every address goes through memory_at(), and neither the
 * work of one step nor any allocation exceeds a bound that the size of the
 * guest's memory sets.
 */

#ifndef _KRUISERD_WATCH_H_
#define _KRUISERD_WATCH_H_

#include <security/kruiser/kruiser_scan.h>

#include "event.h"
#include "physmem.h"

/* How often the heartbeat and the log are read. */
#define LISTEN_MS    25
#define MAX_SUSPECTS 1024

/* What keeps a guest from filling the host's logs. */
#define FINDINGS_BURST 1000
#define BOOTS_BURST    20
#define REFILL_MS      10000

struct settings {
	uint64_t interval; /* from the start of one round to the next */
	uint64_t timeout;  /* for the heartbeat */
};

/* What is known of the running kernel, and forgotten with it. */
struct boot {
	struct kruiser_identity identity;
	struct kruiser_array array;
	struct kruiser_key late_key;
	bool has_late_key;

	/* watch.c */
	enum {
		BEATING,
		STOPPED,
		ENDED,
		SILENCED
	} health;
	uint32_t beat;
	uint32_t clock;
	uint64_t beat_at;
	uint64_t alive_at;
	uint64_t silent_for; /* how long it has run since its last beat */

	/* log.c */
	uint64_t next_record;
	uint32_t awaited_since; /* a beat */
	bool awaiting;

	/* cruise.c */
	uint32_t *versions; /* as last seen */
	uint32_t *prints;   /* of the entries that went with them */
	uint32_t cursor;
	uint32_t pages_left;
	uint64_t round;
	uint64_t round_at;
	uint64_t counted;
	bool growing; /* this round has met a new slab */
	bool grown;   /* a whole round has, since watch.c last looked */
	uint64_t objects;

	/* findings.c */
	struct known *known;
	size_t nknown;
	struct event *suspects; /* the confirmed, the marked, then the rest */
	size_t nconfirmed;
	size_t nmarked;
	size_t nsuspects;
};

/* A burst, and then one more for each REFILL_MS. */
struct allowance {
	uint64_t left;
	uint64_t refilled_at;
};

struct watch {
	const struct settings *settings;
	void (*emit)(struct watch *, const struct event *);
	struct memory memory;
	struct boot *boot; /* NULL between kernels */
	uint64_t listen_at;
	uint64_t absent_at;
	struct allowance boots;
	uint64_t salt[5]; /* which the guest cannot know */

	/* search.c */
	uint64_t *pulses; /* for each place where a header may be */
	uint64_t search_at;
	bool searched;
	bool complained;

	/* findings.c */
	struct allowance findings;
	bool flooded;
};

static inline struct kruiser_key
read_key(const struct kruiser_key *shared)
{
	return ((struct kruiser_key){ { KRUISER_LOAD(&shared->kk_word[0]),
	    KRUISER_LOAD(&shared->kk_word[1]) } });
}

/* watch.c */
/* The caller has set settings, emit and memory, and zeroed the rest. */
void watch_start(struct watch *, uint64_t now);
/* Does a slice of work, and returns when to be called again. */
uint64_t watch_step(struct watch *, uint64_t now);
/* Forgets the kernel, for that reason, without reading its memory. */
void watch_drop(struct watch *, enum event_kind, uint64_t now);
void watch_end(struct watch *, uint64_t now);
void *zeroed(size_t count, size_t size);

/* search.c */
bool read_header(const struct memory *, uint64_t address,
    struct kruiser_identity *, uint32_t *beat);
void search_reset(struct watch *);
/* Returns how many other kernels are beating, and describes the first. */
unsigned search(struct watch *, uint64_t now, struct kruiser_identity *,
    uint32_t *beat);

/* cruise.c */
void cruise_begin(struct watch *, uint64_t now);
void cruise_slice(struct watch *);

/* log.c */
/* Returns the kernel's count of records, for log_audit(). */
uint64_t log_drain(struct watch *);
void log_audit(struct watch *, uint64_t logged);

/* findings.c */
void findings_create(struct boot *);
void findings_destroy(struct boot *);
void findings_notice(struct watch *, enum event_kind);
void findings_certain(struct watch *, enum event_kind,
    const struct kruiser_finding *);
void findings_suspect(struct watch *, enum event_kind,
    const struct kruiser_finding *);
void findings_mark(struct boot *, bool alive);
void findings_flush(struct watch *);
void findings_unconfirmed(struct watch *);
bool findings_allowed(const struct watch *);

#endif /* !_KRUISERD_WATCH_H_ */
