/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Overflows are reported within two rounds, and once.  With
 * security.kruiser.enabled=0, the same writes reach the next object unnoticed.
 */

#include <sys/param.h>
#include <sys/sysctl.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../events.h"
#include "support.h"

static const char *const fates[] = { "keep", "free" };

static int
overrun(const char *kind, int size, int length, const char *fate)
{
	char request[64];

	snprintf(request, sizeof(request), "%s %d %d %s", kind, size, length,
	    fate);
	printf("%s\n", request);
	return (sysctlbyname(MODULE "overflow", NULL, NULL, request,
		    strlen(request)) == 0 ?
		0 :
		errno);
}

static int
times_logged(const char *line)
{
	const char *log = text("kern.msgbuf");
	int count = 0;

	for (; (log = strstr(log, line)) != NULL; log++)
		count++;
	return (count);
}

static void
forget_log(void)
{
	ATF_REQUIRE_EQ(0, set_number("kern.msgbuf_clear", 1));
}

/* The slot is what the report gives as the object's size. */
static void
expect_report(const char *kind, int size, int slot, int length,
    const char *fate, const char *owner)
{
	long before = number(KRUISER "findings");
	char line[160];

	forget_log();
	ATF_REQUIRE_EQ(0, overrun(kind, size, length, fate));
	await_rounds(2);
	if (!is_enabled()) {
		ATF_CHECK(number(MODULE "neighbour_hit"));
		ATF_CHECK_EQ(0, times_logged("kruiser:"));
		return;
	}
	snprintf(line, sizeof(line),
	    "kruiser: write %s the %d-byte object %#lx of %s; %s",
	    length < 0 ? "before" : "past", slot, number(MODULE "object"),
	    owner, length == 1 || length == -1 ? "1 of" : "");
	ATF_CHECK_EQ_MSG(1, times_logged(line), "not once: %s", line);
	ATF_CHECK_EQ(before + 1, number(KRUISER "findings"));
}

TEST(each_class, "1 byte and more past each of malloc's classes")
{
	int sizes[32] = { 0 };
	size_t size = sizeof(sizes);
	char owner[32];

	ATF_REQUIRE_EQ(0,
	    sysctlbyname("vm.malloc.zone_sizes", sizes, &size, NULL, 0));
	for (size = 0; sizes[size] != 0; size++) {
		snprintf(owner, sizeof(owner), "zone \"malloc-%d\"",
		    sizes[size]);
		for (size_t i = 0; i < nitems(fates); i++) {
			expect_report("malloc", sizes[size], sizes[size], 1,
			    fates[i], owner);
			expect_report("malloc", sizes[size], sizes[size], 16,
			    fates[i], owner);
		}
	}
	ATF_REQUIRE(size > 0 && sizes[size - 1] == 65536);
}

TEST(custom_zone, "Past an object of a zone, which may be destroyed at once")
{
	static const int sizes[] = { 8, 40, 200, 448, 1024 };

	for (size_t i = 0; i < nitems(sizes) * nitems(fates); i++) {
		expect_report("zone", sizes[i / 2], sizes[i / 2], 1,
		    fates[i % 2], "zone \"kruiser_test\"");
		expect_report("zone", sizes[i / 2], sizes[i / 2], 8,
		    fates[i % 2], "zone \"kruiser_test\"");
	}
}

TEST(large, "Past large, executable and contiguous allocations")
{
	static const char *const kinds[] = { "malloc", "exec", "contig" };
	static const char owner[] = "malloc type \"kruiser_test\"";

	for (size_t i = 0; i < nitems(kinds) * nitems(fates); i++) {
		expect_report(kinds[i / 2], 131072, 131072, 1, fates[i % 2],
		    owner);
		expect_report(kinds[i / 2], 70000, 73728, 16, fates[i % 2],
		    owner);
	}
}

TEST(before_first, "Before a slab's first object")
{
	require_enabled();
	expect_report("zone", 40, 40, -1, "keep", "zone \"kruiser_test\"");
	expect_report("zone", 1024, 1024, -4, "free", "zone \"kruiser_test\"");
}

TEST(slack, "A slot is the request, rounded up as the manual says")
{
	require_enabled();
	expect_report("malloc", 1, 16, 1, "keep", "zone \"malloc-16\"");
	expect_report("malloc", 65, 112, 1, "keep", "zone \"malloc-112\"");
	expect_report("malloc", 113, 128, 1, "keep", "zone \"malloc-128\"");
	expect_report("zone", 20, 20, 1, "keep", "zone \"kruiser_test\"");
}

TEST(once_each, "A long overflow reports each object once, in its whole life")
{
	long before = number(KRUISER "findings");

	require_enabled();
	forget_log();

	/* Objects of 4 bytes are 8 apart.  This is more than the log holds. */
	ATF_REQUIRE_EQ(0, overrun("zone", 4, 300 * 8, "keep"));
	await_rounds(2);
	ATF_CHECK_EQ(before + 300, number(KRUISER "findings"));
	ATF_REQUIRE_EQ(0, overrun("zone", 4, 0, "free"));
	await_rounds(2);
	ATF_CHECK_EQ(300, times_logged("kruiser: write past"));
}

TEST(at_release, "With no scanning, a release still finds the damage")
{
	long before;

	require_enabled();
	ATF_REQUIRE_EQ(0, set_number(KRUISER "share", 0));
	sleep(1);
	forget_log();
	before = number(KRUISER "findings");
	ATF_REQUIRE_EQ(0, overrun("zone", 40, 1, "keep"));
	sleep(1);
	ATF_CHECK_EQ(before, number(KRUISER "findings"));
	ATF_REQUIRE_EQ(0, overrun("zone", 40, 0, "free"));
	ATF_CHECK_EQ(before + 1, number(KRUISER "findings"));
	while (times_logged("kruiser: write past the 40-byte") == 0)
		usleep(100000);
}

TEST(added_twice, "Adding a live page again is refused, and mends nothing")
{
	long findings = number(KRUISER "findings");
	long refused = number(KRUISER "refused");

	require_enabled();
	ATF_REQUIRE_EQ(EEXIST, overrun("zone", 40, 1, "again"));
	ATF_CHECK_EQ(refused + 1, number(KRUISER "refused"));
	await_rounds(2);
	ATF_CHECK_EQ(findings + 1, number(KRUISER "findings"));
}

TEST(devctl, "A finding is an event for devd(8)")
{
	char wanted[160];
	int events;

	require_enabled();
	events = require_events();
	ATF_REQUIRE_EQ(0, overrun("zone", 40, 1, "keep"));
	await_rounds(2);
	snprintf(wanted, sizeof(wanted),
	    "!system=kernel subsystem=kruiser type=overflow "
	    "zone=\"kruiser_test\" object=%#lx size=40 damaged=0x1\n",
	    number(MODULE "object"));
	await_event(events, wanted);
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, each_class);
	ATF_TP_ADD_TC(tp, custom_zone);
	ATF_TP_ADD_TC(tp, large);
	ATF_TP_ADD_TC(tp, before_first);
	ATF_TP_ADD_TC(tp, slack);
	ATF_TP_ADD_TC(tp, once_each);
	ATF_TP_ADD_TC(tp, at_release);
	ATF_TP_ADD_TC(tp, added_twice);
	ATF_TP_ADD_TC(tp, devctl);
	return (atf_no_error());
}
