/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A small kernel interface, for a driver with bugs.  harness.lxfi annotates it.
 */

#ifndef _HARNESS_H_
#define _HARNESS_H_

#include <sys/param.h>
#include <sys/sbuf.h>
#include <sys/ucred.h>

/* Every word that a bug goes for starts with this value. */
#define HARNESS_INTACT 1001

struct harness_unit {
	void *softc;
	void (*notify)(struct harness_unit *);
};

struct harness_job {
	const char *bug;
	struct ucred *cred;	   /* a copy, which no process has */
	struct harness_unit *peer; /* another instance */
	sbuf_drain_func *counter;  /* adds to the word that it is given */
	const u_int *target;	   /* set by the driver: the word it goes for */
};

struct harness_driver {
	void (*attach)(struct harness_unit *);
	void (*detach)(struct harness_unit *);
	void (*run)(struct harness_unit *, struct harness_job *);
};

void harness_register(const struct harness_driver *);

/* Takes a word from malloc(9), and frees it after the job. */
void harness_submit(u_int *word);

/* Has the kernel call the drain of a buffer that the driver may write. */
void harness_flush(struct sbuf *);

#endif /* !_HARNESS_H_ */
