/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A devctl(4) event for each violation that the system survives.
 *
 * The violating thread may hold any lock or be in an NMI, so it only fills a
 * slot, and wakes nobody.  A task empties the slots once a second, which also
 * keeps a busy site from flooding devd(8):
 *
 *	FREE -> FILLING -> READY	cfi_event_post(), on any CPU
 *	READY -> FREE			the task
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/devctl.h>
#include <sys/kernel.h>
#include <sys/sbuf.h>
#include <sys/taskqueue.h>

#include "cfi_violation.h"

enum {
	FREE,
	FILLING,
	READY
};

/* Points into no module, since one may be unloaded before the task runs. */
struct event {
	u_int state;
	pid_t pid;
	const char *outcome;
	const char *kind;
	uint64_t key;
	uintptr_t site;
	uintptr_t target;
	char set[CFI_NAME_SIZE];
};

static struct event events[64];
static u_int posted;
static u_int dropped;
static struct timeout_task task;

void
cfi_event_post(const struct cfi_stray *stray, const char *outcome, pid_t pid)
{
	struct event *event;

	event = &events[atomic_fetchadd_int(&posted, 1) % nitems(events)];

	/* Pairs with the release in send_events(). */
	if (atomic_cmpset_acq_int(&event->state, FREE, FILLING)) {
		event->pid = pid;
		event->outcome = outcome;
		event->key = cfi_site_key(stray);
		event->site = stray->site;
		event->target = stray->target;
		event->kind = stray->state != NULL ? "state" : "return";
		event->set[0] = '\0';
		if (stray->set != NULL) {
			event->kind = "call";
			strlcpy(event->set, stray->set->cs_name,
			    sizeof(event->set));
		}

		/* Pairs with the acquire in send_events(). */
		atomic_store_rel_int(&event->state, READY);
	} else
		atomic_add_int(&dropped, 1);
}

static void
add_text(struct sbuf *sb, const char *name, const char *text)
{
	sbuf_printf(sb, " %s=\"", name);
	devctl_safe_quote_sb(sb, text);
	sbuf_putc(sb, '"');
}

static void
add_address(struct sbuf *sb, const char *name, uintptr_t address)
{
	char text[CFI_NAME_SIZE];

	cfi_name_address(text, address, true);
	add_text(sb, name, text);
}

static void
send_event(const struct event *event)
{
	struct sbuf *sb = sbuf_new_auto();

	sbuf_printf(sb, "outcome=%s key=" CFI_KEY_FORMAT " pid=%d",
	    event->outcome, event->key, event->pid);
	add_address(sb, "site", event->site);
	add_address(sb, "target", event->target);
	if (event->set[0] != '\0')
		add_text(sb, "set", event->set);
	if (sbuf_finish(sb) == 0)
		devctl_notify("CFI", event->kind, "VIOLATION", sbuf_data(sb));
	sbuf_delete(sb);
}

static void
send_events(void *arg __unused, int pending __unused)
{
	char text[sizeof("count=4294967295")];
	u_int oldest = atomic_load_int(&posted), lost;

	for (u_int i = 0; i < nitems(events); i++) {
		struct event *event = &events[(oldest + i) % nitems(events)];

		if (atomic_load_acq_int(&event->state) == READY) {
			send_event(event);
			atomic_store_rel_int(&event->state, FREE);
		}
	}
	lost = atomic_readandclear_int(&dropped);
	if (lost > 0) {
		snprintf(text, sizeof(text), "count=%u", lost);
		devctl_notify("CFI", "call", "DROPPED", text);
	}
	taskqueue_enqueue_timeout(taskqueue_thread, &task, hz);
}

static void
cfi_event_init(void *arg __unused)
{
	TIMEOUT_TASK_INIT(taskqueue_thread, &task, 0, send_events, NULL);
	taskqueue_enqueue_timeout(taskqueue_thread, &task, hz);
}
SYSINIT(cfi_event, SI_SUB_LAST, SI_ORDER_ANY, cfi_event_init, NULL);
