/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the tests in C share: the test modules, and kldrerand(8)'s sysctls.
 */

#ifndef _RERAND_SUPPORT_H_
#define _RERAND_SUPPORT_H_

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/sysctl.h>

#include <security/rerand/rerand.h>

#include <atf-c.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "../cases.h"
#include "module/rerand_test.h"
#include "probe/rerand_probe.h"

#define MODULE "rerand_test"
#define PROBE  "rerand_probe"

#define RERAND_TEST(name, seconds) CASE(name, "timeout", seconds, unload_both)

static inline void
unload_both(void)
{
	kldunload(kldfind(PROBE));
	kldunload(kldfind(MODULE));
}

/* The test's time-out bounds the wait. */
#define WAIT_UNTIL(condition) \
	while (!(condition))  \
	usleep(1000)

static inline uint64_t
ask(const char *request, uint64_t argument)
{
	uint64_t answer;
	size_t size = sizeof(answer);

	ATF_REQUIRE_MSG(sysctlbyname(request, &answer, &size, &argument,
			    sizeof(argument)) == 0,
	    "%s: %s", request, strerror(errno));
	return (answer);
}

static inline struct rerand_status
status(const char *name)
{
	static struct rerand_status all[1024];
	size_t size = sizeof(all);

	ATF_REQUIRE(
	    sysctlbyname(RERAND_STATUS_SYSCTL, all, &size, NULL, 0) == 0);
	for (size_t i = 0; i < size / sizeof(*all); i++) {
		if (strcmp(all[i].rs_name, name) == 0)
			return (all[i]);
	}
	atf_tc_fail("%s is not movable", name);
}

static inline uint64_t
pinned(const char *name)
{
	struct rerand_status rs = status(name);

	return (rs.rs_retired - rs.rs_freed);
}

static inline int
control(const char *name, bool enable, uint32_t period)
{
	struct rerand_control rc = {
		.rc_enable = enable,
		.rc_period_ms = period,
	};

	strlcpy(rc.rc_name, name, sizeof(rc.rc_name));
	return (
	    sysctlbyname(RERAND_CONTROL_SYSCTL, NULL, NULL, &rc, sizeof(rc)));
}

static inline void
move_at(const char *name, uint32_t period, uint64_t times)
{
	uint64_t goal = status(name).rs_moves + times;

	ATF_REQUIRE(control(name, true, period) == 0);
	WAIT_UNTIL(status(name).rs_moves >= goal);
	ATF_REQUIRE(control(name, false, 0) == 0);
}

/* Enabling moves a module at once; the long period keeps it to that. */
static inline void
move_once(const char *name)
{
	move_at(name, RERAND_PERIOD_MAX, 1);
}

static inline void
load(void)
{
	if (!feature_present("rerand"))
		atf_tc_skip("the kernel lacks options RERAND");
	ATF_REQUIRE_MSG(kldload(MODULE) != -1, "%s", strerror(errno));
}

static inline void
load_both(void)
{
	load();
	ATF_REQUIRE_MSG(kldload(PROBE) != -1, "%s", strerror(errno));
}

static inline void
wake(int number __unused)
{
}

/* Starts a call that sleeps in the module, and says where it is. */
static inline pid_t
start_sleeper(uint64_t *address)
{
	uint64_t previous = ask(RERAND_TEST_SLEEPER, 0);
	pid_t pid = atf_utils_fork();

	if (pid == 0) {
		signal(SIGUSR1, wake);
		ask(RERAND_TEST_SLEEP, 0);
		_exit(0);
	}
	WAIT_UNTIL((*address = ask(RERAND_TEST_SLEEPER, 0)) != previous);
	return (pid);
}

static inline void
finish_sleeper(pid_t pid)
{
	ATF_REQUIRE(kill(pid, SIGUSR1) == 0);
	atf_utils_wait(pid, 0, "", "");
}

#endif /* !_RERAND_SUPPORT_H_ */
