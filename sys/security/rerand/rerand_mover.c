/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel thread that moves each enabled module once a period, and unmaps
 * the addresses that they have left.  It works in passes, and each pass ends in
 * at most one TLB shootdown, however many modules it moved.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/proc.h>
#include <sys/time.h>

#include <security/rerand/rerand_internal.h>

/* A wait is longer or shorter than the period by up to this part of it. */
#define JITTER_DIVISOR 4

/* A pass takes along the moves that are due within this part of a period. */
#define EARLY_DIVISOR 8

/*
 * A call's way out is kept short by not having it wake anyone, so the thread
 * looks for mappings that have become idle, less often as they grow older.
 */
#define POLL_MIN (10 * SBT_1MS)
#define POLL_MAX SBT_1S

static struct rerand_module_list busy = TAILQ_HEAD_INITIALIZER(busy);
static struct thread *mover_thread;

static sbintime_t
jittered(sbintime_t period)
{
	sbintime_t jitter = period / JITTER_DIVISOR;

	return (period - jitter + rerand_random_below(2 * jitter));
}

/* Makes the move that is due, if any, and returns when the next will be. */
static sbintime_t
move_if_due(struct rerand_module *rm, sbintime_t now)
{
	sbintime_t period = rm->rm_status.rs_period_ms * SBT_1MS;

	if (rm->rm_guessable && rerand_random_is_seeded())
		rerand_move(rm, now);
	if (!rm->rm_status.rs_enabled)
		return (rm->rm_guessable ? now + POLL_MIN : SBT_MAX);
	if (rm->rm_due - period / EARLY_DIVISOR <= now) {
		rerand_move(rm, now);

		/* Missed periods are dropped, so that a slow machine keeps up.
		 */
		if (rm->rm_due < now - period / 2)
			rm->rm_due = now;
		rm->rm_due += jittered(period);
	}
	return (rm->rm_due);
}

/* Returns when the next pass is wanted.  Its frame is scrubbed afterwards. */
static __noinline sbintime_t
pass(sbintime_t now)
{
	struct rerand_module *following, *rm;
	sbintime_t next, poll, wanted;
	bool changed = false;

	next = SBT_MAX;
	TAILQ_FOREACH_SAFE (rm, &busy, rm_busy_link, following) {
		wanted = move_if_due(rm, now);
		changed |= rm->rm_moved == now;
		changed |= rerand_reap(rm);
		if (rm->rm_nretired > 0) {
			poll = MIN(MAX(now - rm->rm_moved, POLL_MIN), POLL_MAX);
			wanted = MIN(wanted, now + poll);
		}
		if (wanted == SBT_MAX)
			rerand_unschedule(rm);
		next = MIN(next, wanted);
	}
	wanted = rerand_stacks_tend(now, changed);
	next = MIN(next, wanted);
	rerand_space_flush();
	return (next);
}

static void
mover(void)
{
	sbintime_t began, ended, next;

	atomic_store_ptr(&mover_thread, curthread);
	sx_xlock(&rerand_lock);
	for (;;) {
		began = sbinuptime();
		next = pass(began);
		rerand_scrub_stack();

		/* However short the periods, it takes at most half of a CPU. */
		ended = sbinuptime();
		next = MAX(next, ended + (ended - began));
		msleep_sbt(&busy, &rerand_lock, 0, "-",
		    next == SBT_MAX ? 0 : next, 0, C_ABSOLUTE);
	}
}

static struct kproc_desc mover_description = {
	.arg0 = "rerand",
	.func = mover,
};
SYSINIT(rerand_mover, SI_SUB_KTHREAD_IDLE, SI_ORDER_ANY, kproc_start,
    &mover_description);

void
rerand_wake_mover(void)
{
	/* Preloaded modules come before the scheduler, and the thread. */
	if (!cold)
		wakeup(&busy);
}

bool
rerand_mover_runs_elsewhere(void)
{
	struct thread *td = atomic_load_ptr(&mover_thread);

	return (td != NULL && td != curthread && TD_IS_RUNNING(td));
}

/* If the module is enabled, it moves at once. */
void
rerand_schedule(struct rerand_module *rm)
{
	sx_assert(&rerand_lock, SA_XLOCKED);
	if (rm->rm_image == NULL)
		return;
	if (!rm->rm_busy)
		TAILQ_INSERT_TAIL(&busy, rm, rm_busy_link);
	rm->rm_busy = true;
	rm->rm_due = 0;
	rerand_stacks_lend(rm, rm->rm_status.rs_enabled);
	rerand_wake_mover();
}

void
rerand_unschedule(struct rerand_module *rm)
{
	sx_assert(&rerand_lock, SA_XLOCKED);
	if (rm->rm_busy)
		TAILQ_REMOVE(&busy, rm, rm_busy_link);
	rm->rm_busy = false;
}
