/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's own scanner, its reports and settings; the pulse that tells a
 * monitor outside that the kernel lives; and the last scan before a reboot.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/callout.h>
#include <sys/devctl.h>
#include <sys/eventhandler.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/proc.h>
#include <sys/random.h>
#include <sys/reboot.h>
#include <sys/sbuf.h>

#include <machine/cpu.h>

#include <security/kruiser/kruiser.h>

/* In thousandths of one CPU. */
#define DEFAULT_SHARE 5
#define MAX_SHARE     500

/* The thread scans for this long, and then rests for no longer than that. */
#define BURST	     (SBT_1MS / 2)
#define LONGEST_REST SBT_1S

/* A monitor outside has this long to read the log before the machine resets. */
#define LINGER_US 250000

/* A round covers first to the end, and then the start to first. */
struct round {
	struct kruiser_request request;
	uint32_t first;
};

static u_long rounds, canaries;
SYSCTL_ULONG(_security_kruiser, OID_AUTO, rounds, CTLFLAG_RD, &rounds, 0,
    "Rounds that the kernel's thread has finished");
SYSCTL_ULONG(_security_kruiser, OID_AUTO, canaries, CTLFLAG_RD, &canaries, 0,
    "Canaries that the last round checked");

static struct callout pulse;
static struct thread *scanner;

static struct kruiser_status
read_status(void)
{
	struct kruiser_request request = { .kq_op = KRUISER_STATUS };

	if (!kruiser_enabled)
		return ((struct kruiser_status){ 0 });
	kruiser_gate(&request);
	return (request.kq_status);
}

static int
change_setting(enum kruiser_setting which, int value)
{
	struct kruiser_request request = { .kq_op = KRUISER_SET,
		.kq_set = { which, value } };

	if (value < 0 || value > (which == KRUISER_SHARE ? MAX_SHARE : 1))
		return (EINVAL);
	if (!kruiser_enabled)
		return (ENXIO);
	kruiser_gate(&request);
	return (0);
}

static int
sysctl_setting(SYSCTL_HANDLER_ARGS)
{
	int error, value = read_status().kt_settings[arg2];

	error = sysctl_handle_int(oidp, &value, 0, req);
	if (error == 0 && req->newptr != NULL) {
		error = change_setting(arg2, value);
		wakeup(&scanner);
	}
	return (error);
}

#define SETTING(name, which, description)                                    \
	SYSCTL_PROC(_security_kruiser, OID_AUTO, name,                       \
	    CTLTYPE_INT | CTLFLAG_RWTUN | CTLFLAG_NOFETCH | CTLFLAG_SECURE | \
		CTLFLAG_MPSAFE,                                              \
	    NULL, which, sysctl_setting, "I", description)

SETTING(share, KRUISER_SHARE,
    "Thousandths of one CPU that the kernel's scan may take, up to 500");
SETTING(panic, KRUISER_PANIC, "Panic after reporting a damaged canary");

static int
sysctl_count(SYSCTL_HANDLER_ARGS)
{
	struct kruiser_status status = read_status();

	return (SYSCTL_OUT(req, (char *)&status + arg2, sizeof(uint64_t)));
}

#define COUNT(name, description)                                            \
	SYSCTL_PROC(_security_kruiser, OID_AUTO, name,                      \
	    CTLTYPE_U64 | CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,                \
	    offsetof(struct kruiser_status, kt_##name), sysctl_count, "QU", \
	    description)

COUNT(findings, "Damaged canaries that the kernel has found");
COUNT(lost, "Findings that came too fast to be reported");
COUNT(refused, "Attempts to add a page that was in the heap already");

static void
report(const struct kruiser_report *found)
{
	const struct kruiser_finding *finding = &found->kr_finding;
	bool front = (finding->kf_flags & KRUISER_FRONT) != 0;
	bool large = (finding->kf_flags & KRUISER_LARGE) != 0;
	char data[2 * KRUISER_NAME_SIZE + 128];
	struct sbuf text;

	printf("kruiser: write %s the %u-byte object %#jx of %s \"%s\"; "
	       "%d of its canary's %u bytes changed\n",
	    front ? "before" : "past", finding->kf_size,
	    (uintmax_t)finding->kf_object, large ? "malloc type" : "zone",
	    found->kr_name, bitcount16(finding->kf_damaged),
	    KRUISER_CANARY_SIZE);
	if (rebooting)
		return;
	sbuf_new(&text, data, sizeof(data), SBUF_FIXEDLEN);
	sbuf_printf(&text, "%s=\"", large ? "malloc_type" : "zone");
	devctl_safe_quote_sb(&text, found->kr_name);
	sbuf_printf(&text, "\" object=%#jx size=%u damaged=%#x",
	    (uintmax_t)finding->kf_object, finding->kf_size,
	    finding->kf_damaged);
	if (sbuf_finish(&text) == 0)
		devctl_notify("kernel", "kruiser",
		    front ? "underflow" : "overflow", sbuf_data(&text));
	sbuf_delete(&text);
}

static void
report_new(void)
{
	struct kruiser_request request = { .kq_op = KRUISER_READ };
	bool any = false;

	for (; kruiser_gate(&request); any = true)
		report(&request.kq_read);
	if (any && !rebooting && read_status().kt_settings[KRUISER_PANIC] != 0)
		panic("kruiser: the heap is damaged");
}

static struct round
new_round(uint32_t first)
{
	return ((struct round){
	    { .kq_op = KRUISER_SCAN, .kq_scan = { first, kruiser_npages } },
	    first });
}

/* Scans a few pages, and returns false if they ended the round. */
static bool
step(struct round *round)
{
	__typeof(round->request.kq_scan) *scan = &round->request.kq_scan;

	kruiser_gate(&round->request);
	if (scan->next == kruiser_npages) {
		scan->next = 0;
		scan->end = round->first;
	}
	return (scan->next < scan->end);
}

/* Scans until the time is up or the round ends, and returns the time taken. */
static sbintime_t
burst(struct round *round)
{
	sbintime_t start, taken = 0;
	bool more;

	do {
		critical_enter();
		start = sbinuptime();
		more = step(round);
		taken += sbinuptime() - start;
		critical_exit();
	} while (more && taken < BURST);
	report_new();
	if (!more) {
		canaries = round->request.kq_scan.canaries;
		rounds++;
		*round = new_round(
		    (is_random_seeded() ? arc4random() : get_cyclecount()) %
		    kruiser_npages);
	}
	return (taken);
}

static bool
rekey(void)
{
	struct kruiser_request request = { .kq_op = KRUISER_REKEY };

	if (!is_random_seeded())
		return (false);
	arc4random_buf(&request.kq_key, sizeof(request.kq_key));
	return (kruiser_gate(&request));
}

/* With no share, the thread still reports what releases find. */
static void
cruise(void *arg __unused)
{
	struct round round = new_round(0);
	bool rekeyed = false;
	sbintime_t rest;
	int share;

	for (;;) {
		rekeyed = rekeyed || rekey();
		share = read_status().kt_settings[KRUISER_SHARE];
		rest = LONGEST_REST;
		if (share > 0)
			rest = burst(&round) * (1000 - share) / share;
		else
			report_new();
		tsleep_sbt(&scanner, PUSER, "cruise",
		    MIN(MAX(rest, SBT_1US), LONGEST_REST), 0, C_PREL(3));
	}
}

static void
beat(enum kruiser_state state)
{
	struct kruiser_request request = { .kq_op = KRUISER_BEAT,
		.kq_state = state };

	kruiser_gate(&request);
}

/* Runs in the timer's interrupt, which no load can starve. */
static void
keep_beating(void *arg __unused)
{
	beat(KRUISER_RUNNING);
	callout_reset_sbt(&pulse, SBT_1S / KRUISER_PULSE_HZ, 0, keep_beating,
	    NULL, C_DIRECT_EXEC | C_PREL(3));
}

static void
last_scan(void *arg __unused, int howto __unused)
{
	struct round round = new_round(0);
	bool more;

	round.request.kq_scan.last = true;
	do {
		report_new();
		more = step(&round);
	} while (more);
	report_new();
	beat(KERNEL_PANICKED() ? KRUISER_PANICKED : KRUISER_HALTED);
	if (read_status().kt_findings > 0)
		DELAY(LINGER_US);
}

static void
fetch_setting(const char *name, enum kruiser_setting which, int value)
{
	change_setting(which, value);
	if (TUNABLE_INT_FETCH(name, &value) &&
	    change_setting(which, value) != 0)
		printf("kruiser: ignoring %s=%d, which is out of range; see "
		       "kruiser(4)\n",
		    name, value);
}

static void
start_pulse(void *arg __unused)
{
	if (!kruiser_enabled)
		return;
	fetch_setting("security.kruiser.share", KRUISER_SHARE, DEFAULT_SHARE);
	fetch_setting("security.kruiser.panic", KRUISER_PANIC, 0);
	EVENTHANDLER_REGISTER(shutdown_final, last_scan, NULL,
	    SHUTDOWN_PRI_FIRST);
	callout_init(&pulse, 1);
	keep_beating(NULL);
}
SYSINIT(kruiser_pulse, SI_SUB_CLOCKS, SI_ORDER_ANY, start_pulse, NULL);

static void
start_thread(void *arg __unused)
{
	if (kruiser_enabled &&
	    kthread_add(cruise, NULL, NULL, &scanner, 0, 0, "kruiser") != 0)
		panic("kruiser: cannot start the thread");
}
SYSINIT(kruiser_thread, SI_SUB_KTHREAD_IDLE, SI_ORDER_ANY, start_thread, NULL);
