/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's events, as devd(8) passes them on.  /dev/devctl will not do:
 * devd holds it, and where devd is disabled, reading it panics FreeBSD 15.0.
 */

#ifndef TESTS_EVENTS_H
#define TESTS_EVENTS_H

#include <sys/socket.h>
#include <sys/un.h>

#include <atf-c.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static inline int
require_events(void)
{
	struct sockaddr_un devd = { .sun_family = AF_UNIX,
		.sun_path = "/var/run/devd.seqpacket.pipe" };
	int events = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	if (connect(events, (struct sockaddr *)&devd, sizeof(devd)) != 0)
		atf_tc_skip("devd(8) is not running");
	return (events);
}

static inline void
await_event(int events, const char *wanted)
{
	struct pollfd ready = { .fd = events, .events = POLLIN };
	char event[1024];

	do {
		ATF_REQUIRE_MSG(poll(&ready, 1, 10000) == 1, "no %s", wanted);
		memset(event, 0, sizeof(event));
		ATF_REQUIRE(read(events, event, sizeof(event) - 1) > 0);
	} while (strstr(event, wanted) == NULL);
}

#endif /* !TESTS_EVENTS_H */
