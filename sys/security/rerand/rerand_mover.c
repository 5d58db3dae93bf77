/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel thread that moves each enabled module once a period, and unmaps
 * the addresses that they have left.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bitset.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/time.h>

#include <security/rerand/rerand_internal.h>

/*
 * A call's way out is kept short by not having it wake anyone, so the thread
 * looks this often for mappings that have become idle.
 */
#define POLL_INTERVAL (10 * SBT_1MS)

/* Does what is due for a module, and returns when to look at it again. */
static sbintime_t
tend(struct rerand_module *rm)
{
	sbintime_t next, now, period;

	next = SBT_MAX;
	period = rm->rm_status.rs_period_ms * SBT_1MS;
	if (rm->rm_guessable && rerand_space_is_seeded())
		rerand_move(rm);
	if (rm->rm_status.rs_enabled) {
		if (sbinuptime() >= rm->rm_due) {
			rerand_move(rm);
			rm->rm_due += period;
		}
		next = rm->rm_due;
	}
	rerand_reap(rm);

	/* Missed periods are dropped, so that a slow machine can keep up. */
	now = sbinuptime();
	if (next <= now)
		next = rm->rm_due = now + period;
	if (rm->rm_guessable || !BIT_EMPTY(RERAND_SLOTS, &rm->rm_retired))
		next = MIN(next, now + POLL_INTERVAL);
	return (next);
}

static void
mover(void)
{
	struct rerand_module *rm;
	sbintime_t next, wanted;

	sx_xlock(&rerand_lock);
	for (;;) {
		next = SBT_MAX;
		TAILQ_FOREACH (rm, &rerand_modules, rm_link) {
			wanted = tend(rm);
			next = MIN(next, wanted);
		}
		msleep_sbt(&rerand_modules, &rerand_lock, 0, "-",
		    next == SBT_MAX ? 0 : next, 0, C_ABSOLUTE);
	}
}

static struct kproc_desc mover_description = {
	.arg0 = "rerand",
	.func = mover,
};
SYSINIT(rerand_mover, SI_SUB_KTHREAD_IDLE, SI_ORDER_ANY, kproc_start,
    &mover_description);

/* Tells the thread that a module needs it sooner than it planned. */
void
rerand_mover_wake(void)
{
	sx_assert(&rerand_lock, SA_XLOCKED);
	/* Preloaded modules come before the scheduler, and the thread. */
	if (!cold)
		wakeup(&rerand_modules);
}
