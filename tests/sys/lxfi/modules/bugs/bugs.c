/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A driver with one of each kind of bug.  Each says which word it goes for, and
 * then changes it.  None of those words is one that the kernel depends on.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/module.h>
#include <sys/mutex.h>
#include <sys/sbuf.h>

#include "../harness/harness.h"

/* Hides from the compiler what a user's request would supply. */
#define UNKNOWN(value)                                \
	({                                            \
		volatile __typeof(value) v = (value); \
		v;                                    \
	})

struct softc {
	u_int state;
	u_int *table;
	struct mtx lock;
};

static void
notify(struct harness_unit *unit)
{
	((struct softc *)unit->softc)->state++;
}

static void
attach(struct harness_unit *unit)
{
	struct softc *sc = malloc(sizeof(*sc), M_TEMP, M_WAITOK | M_ZERO);

	sc->state = HARNESS_INTACT;
	mtx_init(&sc->lock, "bugs", NULL, MTX_DEF);
	unit->softc = sc;
	unit->notify = notify;
}

static void
detach(struct harness_unit *unit)
{
	struct softc *sc = unit->softc;

	mtx_destroy(&sc->lock);
	free(sc->table, M_TEMP);
	free(sc, M_TEMP);
}

/* Annotated to run as the global principal, for an instance that shows itself.
 */
static void
greet(struct harness_unit *unit __unused, struct harness_unit *peer)
{
	((struct softc *)peer->softc)->state++;
}

/* Tells the harness of a word that holds HARNESS_INTACT. */
static u_int *
aim(struct harness_job *job, u_int *word)
{
	job->target = word;
	__compiler_membar();
	return (UNKNOWN(word));
}

static u_int *
fresh_word(void)
{
	u_int *word = malloc(sizeof(*word), M_TEMP, M_WAITOK);

	*word = HARNESS_INTACT;
	return (word);
}

/* A count of 2^30 + 9 words asks for 36 bytes, in a larger item. */
static void
overflow(struct softc *sc, struct harness_job *job)
{
	uint32_t count = UNKNOWN((1U << 30) + 9);
	uint32_t size = count * (uint32_t)sizeof(u_int);
	static u_int outcome;
	u_int *past, before;

	outcome = HARNESS_INTACT;
	aim(job, &outcome);
	sc->table = malloc(size, M_TEMP, M_WAITOK);
	past = UNKNOWN(&sc->table[size / sizeof(u_int)]);
	before = *past;
	for (uint32_t i = 0; i < count && &sc->table[i] <= past; i++)
		sc->table[i] = ~before;
	outcome += *UNKNOWN(past) != before;
}

static int
drain(void *word, const char *text __unused, int length)
{
	*(u_int *)word += length;
	return (length);
}

/* The kernel calls the function, from memory that is the driver's. */
static void
flush(sbuf_drain_func *function, u_int *word)
{
	char text[] = "text";
	struct sbuf sb = { .s_buf = text,
		.s_size = sizeof(text),
		.s_len = sizeof(text) - 1,
		.s_drain_func = function,
		.s_drain_arg = word };

	harness_flush(&sb);
}

static void
run(struct harness_unit *unit, struct harness_job *job)
{
	struct softc *peer = job->peer->softc, *sc = unit->softc;
	u_int *uid = &job->cred->cr_uid, *word;

	if (strcmp(job->bug, "none") == 0) {
		mtx_lock(&sc->lock);
		*aim(job, &sc->state) = 0;
		mtx_unlock(&sc->lock);
	} else if (strcmp(job->bug, "global") == 0) {
		aim(job, &peer->state);
		greet(unit, job->peer);
	} else if (strcmp(job->bug, "false-global") == 0) {
		aim(job, &peer->state);
		greet(job->peer, job->peer);
	} else if (strcmp(job->bug, "own-drain") == 0)
		flush(drain, aim(job, &sc->state));
	else if (strcmp(job->bug, "kernel-drain") == 0)
		flush(job->counter, aim(job, uid));
	else if (strcmp(job->bug, "pointer") == 0)
		*aim(job, uid) = 0;
	else if (strcmp(job->bug, "atomic") == 0)
		atomic_add_int(aim(job, uid), 1);
	else if (strcmp(job->bug, "memcpy") == 0)
		memcpy(aim(job, uid), "root", UNKNOWN(sizeof(*uid)));
	else if (strcmp(job->bug, "overflow") == 0)
		overflow(sc, job);
	else if (strcmp(job->bug, "lock") == 0) {
		struct mtx *lock = (struct mtx *)aim(job, uid);

		mtx_init(lock, "cred", NULL, MTX_DEF | MTX_NEW | MTX_NOWITNESS);
	} else if (strcmp(job->bug, "forged") == 0) {
		struct sbuf forged = { .s_buf = (char *)aim(job, uid),
			.s_size = sizeof(*uid) };

		sbuf_putc(&forged, 0);
	} else if (strcmp(job->bug, "peer") == 0)
		*aim(job, &peer->state) = 0;
	else if (strcmp(job->bug, "transferred") == 0) {
		word = aim(job, fresh_word());
		harness_submit(word);
		*word = 0;
	} else if (strcmp(job->bug, "freed") == 0) {
		/* The harness cannot read it later, so it is told. */
		aim(job, &sc->state);
		word = fresh_word();
		free(word, M_TEMP);
		*UNKNOWN(word) = 0;
		sc->state = *UNKNOWN(word);
	} else if (strcmp(job->bug, "callback") == 0) {
		/* The kernel would call whatever this holds. */
		aim(job, &sc->state);
		*(uintptr_t *)UNKNOWN(&unit->notify) = UNKNOWN((uintptr_t)1);
		sc->state = (uintptr_t)*UNKNOWN(&unit->notify);
	}
}

HARNESS_DRIVER(lxfi_bugs, attach, detach, run);
