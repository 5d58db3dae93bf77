/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A small kernel interface, for a driver with bugs.  harness.lxfi annotates it.
 */

#ifndef _HARNESS_H_
#define _HARNESS_H_

#include <sys/param.h>
#include <sys/module.h>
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

/* Declares a module that is the harness's driver while it is loaded. */
#define HARNESS_DRIVER(name, attach, detach, run)                          \
	static struct harness_driver driver = { attach, detach, run };     \
	static int event(module_t module __unused, int what,               \
	    void *argument __unused)                                       \
	{                                                                  \
		if (what != MOD_LOAD && what != MOD_UNLOAD)                \
			return (EOPNOTSUPP);                               \
		harness_register(what == MOD_LOAD ? &driver : NULL);       \
		return (0);                                                \
	}                                                                  \
	static moduledata_t name##_module = { #name, event, NULL };        \
	DECLARE_MODULE(name, name##_module, SI_SUB_DRIVERS, SI_ORDER_ANY); \
	MODULE_DEPEND(name, lxfi_harness, 1, 1, 1)

/* Takes a word from malloc(9), and frees it after the job. */
void harness_submit(u_int *word);

/* Has the kernel call the drain of a buffer that the driver may write. */
void harness_flush(struct sbuf *);

#endif /* !_HARNESS_H_ */
