/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Tests of "options CFI_TABLES".  On a kernel without it, the tests of stray
 * calls and of refused modules check that those go through, and so that it is
 * the protection which stops them.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/sysctl.h>

#include <atf-c.h>
#include <errno.h>
#include <kenv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../events.h"
#include "support.h"

#define ENFORCE "security.cfi.enforce"
#define EXEMPT	"security.cfi.exempt."

/* Loads cfi_test, and points its handler at function + offset. */
static void
overwrite_handler(const char *function, size_t offset)
{
	int id = load("cfi_test");

	ATF_REQUIRE_INTEQ(CFI_TEST_LEGAL, number("debug.cfi_test.call"));
	overwrite("debug.cfi_test.overwrite", id, function, offset);
}

static void
check_stray_call(const char *function, size_t offset, const char *report,
    enum cfi_test_arrival unprotected)
{
	int reports = times_logged(report);
	long before = violations();

	overwrite_handler(function, offset);
	if (!is_protected()) {
		ATF_CHECK_INTEQ(unprotected, number("debug.cfi_test.call"));
		return;
	}
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE, number("debug.cfi_test.call"));
	ATF_CHECK_INTEQ(before + 1, violations());
	ATF_CHECK_INTEQ(reports + 1, times_logged(report));
}

TEST(stray_other_type, "A call to a function of another type is stopped")
{
	check_stray_call("cfi_test_other_type", 0,
	    "may not reach cfi_test_other_type\n", CFI_TEST_OTHER_TYPE);
}

TEST(stray_other_field, "A call to another field's function is stopped")
{
	check_stray_call("cfi_test_other_field", 0,
	    "may not reach cfi_test_other_field\n", CFI_TEST_OTHER_FIELD);
}

TEST(stray_middle, "A call into the middle of a legal target is stopped")
{
	check_stray_call("cfi_test_legal", CFI_TEST_MIDDLE_OFFSET,
	    "may not reach cfi_test_legal+0x7\n", CFI_TEST_MIDDLE);
}

/* The kernel calls the module too, since each sysctl has a handler there. */
TEST(legal_within_module, "Each field's own function may be called")
{
	long before = violations();
	int arrivals[2];

	load("cfi_test");
	read_sysctl("debug.cfi_test.call_others", arrivals, sizeof(arrivals));
	ATF_CHECK_INTEQ(CFI_TEST_OTHER_FIELD, arrivals[0]);
	ATF_CHECK_INTEQ(CFI_TEST_OTHER_TYPE, arrivals[1]);
	ATF_CHECK_INTEQ(before, violations());
}

TEST(legal_with_kernel, "The kernel and a module may call each other")
{
	long before = violations();

	load("cfi_test");
	ATF_CHECK_INTEQ(CFI_TEST_KERNEL, number("debug.cfi_test.call_kernel"));
	ATF_CHECK_INTEQ(before, violations());
}

TEST(legal_between_modules, "A module may call one that is loaded later")
{
	long before = violations();

	load("cfi_test");
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE, number("debug.cfi_test.call_peer"));
	load("cfi_test_peer");
	ATF_CHECK_INTEQ(CFI_TEST_PEER, number("debug.cfi_test.call_peer"));
	ATF_CHECK_INTEQ(before, violations());
}

TEST(through_kernel_struct, "Two modules call each other through a struct task")
{
	long before = violations();
	int peer;

	load("cfi_test");
	peer = load("cfi_test_peer");
	ATF_CHECK_INTEQ(CFI_TEST_PEER, number("debug.cfi_test.call_task"));
	ATF_CHECK_INTEQ(before, violations());
	if (!is_protected())
		return;
	before = number("debug.cfi_test.task_targets");
	unload(peer);
	ATF_CHECK_INTEQ(before - 1, number("debug.cfi_test.task_targets"));
}

TEST(equal_across_modules, "A function has one address, whoever takes it")
{
	load("cfi_test");
	load("cfi_test_peer");
	ATF_CHECK_INTEQ(2, number("debug.cfi_test.equal_in_peer"));
}

TEST(looked_up, "A module may call what it asks the kernel linker for")
{
	long before = violations();

	load("cfi_test");
	load("cfi_test_peer");
	ATF_CHECK_INTEQ(42, number("debug.cfi_test.call_looked_up"));
	ATF_CHECK_INTEQ(before, violations());
}

TEST(static_by_name, "A module may point to a static function of the kernel's")
{
	long before = violations(), first;

	load("cfi_test");
	load("cfi_test_peer");
	first = number("debug.cfi_test.call_static");
	ATF_CHECK(number("debug.cfi_test.call_static") > first);
	ATF_CHECK_INTEQ(before, violations());
}

TEST(unload_removes_targets, "Every set loses a module's targets with it")
{
	long in_kernel, in_module;
	int id, peer;

	require_protection();
	in_kernel = number("security.cfi.kernel_targets");
	id = load("cfi_test");
	ATF_CHECK(number("security.cfi.kernel_targets") > in_kernel);

	in_module = number("debug.cfi_test.targets");
	peer = load("cfi_test_peer");
	ATF_CHECK(number("debug.cfi_test.targets") > in_module);
	unload(peer);
	ATF_CHECK_INTEQ(in_module, number("debug.cfi_test.targets"));

	unload(id);
	ATF_CHECK_INTEQ(in_kernel, number("security.cfi.kernel_targets"));
}

TEST(reloading_is_bounded, "Loading a module again takes no more memory")
{
	long bytes;

	require_protection();
	unload(load("cfi_test"));
	bytes = number("security.cfi.table_bytes");
	for (int i = 0; i < 10; i++)
		unload(load("cfi_test"));
	ATF_CHECK_INTEQ(bytes, number("security.cfi.table_bytes"));
}

TEST(tables_read_only, "No table has a writable mapping, nor a writable alias")
{
	require_protection();
	load("cfi_test");
	load("cfi_test_peer");
	ATF_REQUIRE_INTEQ(2, number("debug.cfi_test.writable_data"));
	ATF_CHECK_INTEQ(0, number("debug.cfi_test.writable"));
}

TEST(tunable_is_sealed, "Enforcement cannot be changed after boot")
{
	char saved[KENV_MVALLEN + 1], other[2] = "";
	int enforce, opposite;
	bool was_set;

	require_protection();
	enforce = number(ENFORCE);
	opposite = !enforce;
	ATF_CHECK_ERRNO(EPERM,
	    sysctlbyname(ENFORCE, NULL, NULL, &opposite, sizeof(opposite)) ==
		-1);

	was_set = kenv(KENV_GET, ENFORCE, saved, sizeof(saved)) > 0;
	other[0] = '0' + opposite;
	ATF_REQUIRE(kenv(KENV_SET, ENFORCE, other, sizeof(other)) == 0);
	ATF_CHECK_INTEQ(enforce, number(ENFORCE));
	ATF_REQUIRE(
	    (was_set ? kenv(KENV_SET, ENFORCE, saved, strlen(saved) + 1) :
		       kenv(KENV_UNSET, ENFORCE, NULL, 0)) == 0);
}

/* Whether the loader's environment has a variable whose name starts so. */
static bool
booted_with(const char *prefix)
{
	int size = kenv(KENV_DUMP, NULL, NULL, 0);
	char *all = calloc(1, size + 1);
	bool found;

	ATF_REQUIRE(all != NULL && kenv(KENV_DUMP, NULL, all, size) != -1);
	found = memmem(all, size, prefix, strlen(prefix)) != NULL;
	free(all);
	return (found);
}

/* A first run has the kernel print the line, and one booted with it goes on. */
static void
check_exemption(const char *site, const char *line)
{
	int lines = times_logged(line);
	long arrival = number(site);

	if (!booted_with(line)) {
		ATF_REQUIRE_INTEQ(CFI_TEST_NOWHERE, arrival);
		ATF_REQUIRE_INTEQ(lines + 1, times_logged(line));
		atf_tc_skip("boot with the line in dmesg(8) that starts %s",
		    line);
	}
	ATF_CHECK_INTEQ(CFI_TEST_OTHER_FIELD, arrival);
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE, number("debug.cfi_test.call"));
}

TEST(exempt_site, "An exempt site makes its call, and no other of its set does")
{
	require_protection();
	overwrite_handler("cfi_test_other_field", 0);
	check_exemption("debug.cfi_test.call_second",
	    EXEMPT "cfi_test_second_site.");
}

TEST(exempt_moving_site, "A site stays exempt wherever its module moves")
{
	require_protection();
	overwrite_handler("cfi_test_other_field", 0);

	/* Each load maps the code at a new random address. */
	for (int i = 0; i < 3; i++) {
		int id = load("cfi_test_moving");

		check_exemption("debug.cfi_test.call_moving",
		    EXEMPT "cfi_test_moving_site.");
		unload(id);
	}
}

/* Makes a stray call, and finds the site's name and key in the report. */
static void
provoke(char site[static 64], char key[static 17])
{
	const char *line;

	ATF_REQUIRE_INTEQ(CFI_TEST_NOWHERE, number("debug.cfi_test.call"));
	ATF_REQUIRE(search_log("\n" EXEMPT "cfi_test_first_site.", &line) > 0);
	ATF_REQUIRE(
	    sscanf(line, " " EXEMPT "%63[^=]=\"%16[^\"]", site, key) == 2);
}

TEST(exemptions_are_sealed, "A site cannot be exempted after boot")
{
	char site[64], key[17];

	require_protection();
	overwrite_handler("cfi_test_other_field", 0);
	provoke(site, key);
	ATF_REQUIRE(kenv(KENV_SET, EXEMPT "late", key, sizeof(key)) == 0);
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE, number("debug.cfi_test.call"));
	ATF_REQUIRE(kenv(KENV_UNSET, EXEMPT "late", NULL, 0) == 0);
	ATF_CHECK_ERRNO(EPERM,
	    sysctlbyname("security.cfi.exemptions", NULL, NULL, key,
		sizeof(key)) == -1);
}

TEST(devctl_event, "A violation raises an event that agrees with its report")
{
	char site[64], key[17], wanted[256];
	int events;

	require_protection();
	events = require_events();

	/* No other test has this target, so no earlier event can match. */
	overwrite_handler("cfi_test_other_type", 1);
	provoke(site, key);
	*strchr(site, '.') = '+';
	snprintf(wanted, sizeof(wanted),
	    "!system=CFI subsystem=call type=VIOLATION outcome=stopped key=%s "
	    "pid=0 site=\"%s\" target=\"cfi_test_other_type+0x1\" set=\"",
	    key, site);
	await_event(events, wanted);
}

static void
check_refused(const char *module, const char *report)
{
	int reports = times_logged(report);

	if (!is_protected()) {
		load(module);
		return;
	}
	ATF_CHECK_ERRNO(ENOEXEC, kldload(module) == -1);
	ATF_CHECK_INTEQ(-1, kldfind(module));
	ATF_CHECK_INTEQ(reports + 1, times_logged(report));
}

TEST(foreign_module, "A module built without cfi-tables is refused")
{
	check_refused("cfi_test_foreign",
	    "cfi: cfi_test_foreign.ko: built without cfi-tables; rebuild");
}

TEST(other_kernels_module, "A module built for another kernel is refused")
{
	check_refused("cfi_test_stranger",
	    "cfi: cfi_test_stranger.ko: built for another kernel; rebuild");
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, stray_other_type);
	ATF_TP_ADD_TC(tp, stray_other_field);
	ATF_TP_ADD_TC(tp, stray_middle);
	ATF_TP_ADD_TC(tp, legal_within_module);
	ATF_TP_ADD_TC(tp, legal_with_kernel);
	ATF_TP_ADD_TC(tp, legal_between_modules);
	ATF_TP_ADD_TC(tp, through_kernel_struct);
	ATF_TP_ADD_TC(tp, equal_across_modules);
	ATF_TP_ADD_TC(tp, looked_up);
	ATF_TP_ADD_TC(tp, static_by_name);
	ATF_TP_ADD_TC(tp, unload_removes_targets);
	ATF_TP_ADD_TC(tp, reloading_is_bounded);
	ATF_TP_ADD_TC(tp, tables_read_only);
	ATF_TP_ADD_TC(tp, tunable_is_sealed);
	ATF_TP_ADD_TC(tp, exempt_site);
	ATF_TP_ADD_TC(tp, exempt_moving_site);
	ATF_TP_ADD_TC(tp, devctl_event);
	ATF_TP_ADD_TC(tp, exemptions_are_sealed);
	ATF_TP_ADD_TC(tp, foreign_module);
	ATF_TP_ADD_TC(tp, other_kernels_module);
	return (atf_no_error());
}
