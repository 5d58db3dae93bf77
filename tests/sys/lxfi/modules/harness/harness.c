/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Plays the kernel to a driver with bugs.  Writing a bug's name to
 * debug.lxfi.run makes two instances, and has one commit the bug in a thread
 * that a violation ends.  Reading it tells what came of that.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/module.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/sched.h>
#include <sys/sx.h>
#include <sys/unistd.h>

#include <security/lxfi/lxfi.h>

#include "harness.h"

static struct sx lock;
SX_SYSINIT(lxfi_harness, &lock, "lxfi harness");

static const struct harness_driver *driver;
static struct harness_unit *unit;
static struct harness_job job;
static u_int *submitted;
static bool returned;
static char outcome[32];

void
harness_register(const struct harness_driver *new)
{
	sx_xlock(&lock);
	driver = new;
	sx_xunlock(&lock);
}

void
harness_submit(u_int *word)
{
	submitted = word;
}

void
harness_flush(struct sbuf *sb)
{
	sbuf_finish(sb);
}

static void
work(void *arg __unused)
{
	lxfi_expect_violation(true);
	driver->run(unit, &job);
	lxfi_expect_violation(false);
	returned = true;
	kthread_exit();
}

static struct harness_unit *
attach(void)
{
	struct harness_unit *new = malloc(sizeof(*new), M_TEMP,
	    M_WAITOK | M_ZERO);

	driver->attach(new);
	return (new);
}

static void
detach(struct harness_unit *old)
{
	driver->detach(old);
	free(old, M_TEMP);
}

static bool
is_running(lwpid_t tid)
{
	struct thread *td = tdfind(tid, -1);

	if (td != NULL)
		PROC_UNLOCK(td->td_proc);
	return (td != NULL);
}

static int
run(const char *bug)
{
	struct thread *td;
	lwpid_t tid;
	int error;

	struct ucred *copy = malloc(sizeof(*copy), M_TEMP, M_WAITOK | M_ZERO);

	copy->cr_uid = HARNESS_INTACT;
	unit = attach();
	job = (struct harness_job){ bug, copy, attach(), sbuf_count_drain,
		NULL };
	returned = false;
	submitted = NULL;
	error = kthread_add(work, NULL, NULL, &td, RFSTOPPED, 0, "lxfi test");
	if (error == 0) {
		tid = td->td_tid;
		thread_lock(td);
		sched_add(td, SRQ_BORING);
		while (is_running(tid))
			pause("lxfi", 1);
		if (job.target == NULL)
			error = ENOENT;
		else
			snprintf(outcome, sizeof(outcome), "%s, %s",
			    returned ? "returned" : "stopped",
			    *job.target == HARNESS_INTACT ? "intact" :
							    "changed");
	}
	detach(job.peer);
	detach(unit);
	free(submitted, M_TEMP);
	free(copy, M_TEMP);
	return (error);
}

static int
sysctl_run(SYSCTL_HANDLER_ARGS)
{
	char text[sizeof(outcome)];
	int error;

	sx_xlock(&lock);
	strcpy(text, outcome);
	error = sysctl_handle_string(oidp, text, sizeof(text), req);
	if (error == 0 && req->newptr != NULL)
		error = driver != NULL ? run(text) : ENXIO;
	sx_xunlock(&lock);
	return (error);
}

SYSCTL_NODE(_debug, OID_AUTO, lxfi, CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,
    "Tests of module isolation");
SYSCTL_PROC(_debug_lxfi, OID_AUTO, run,
    CTLTYPE_STRING | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, sysctl_run, "A",
    "The bug to commit, or what came of the last");

static moduledata_t harness_module = { "lxfi_harness", NULL, NULL };
DECLARE_MODULE(lxfi_harness, harness_module, SI_SUB_DRIVERS, SI_ORDER_ANY);
MODULE_VERSION(lxfi_harness, 1);
