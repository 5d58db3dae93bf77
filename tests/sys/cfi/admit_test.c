/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Tests of modules with code that cfi-tables did not build.  Most need a boot
 * with security.cfi.admit="cfi_test_binary cfi_test_mixed".
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/sysctl.h>

#include <security/cfi/cfi_admit.h>

#include <errno.h>
#include <kenv.h>
#include <stdio.h>
#include <string.h>

#include "support.h"

#define BINARY	"cfi_test_binary.ko"
#define MIXED	"cfi_test_mixed.ko"
#define FOREIGN "cfi_test_foreign.ko"

/* The same test of a wholly foreign module and of one with a vendor's object.
 */
#define BOTH(name, description)          \
	static void name(const char *);  \
	TEST(binary_##name, description) \
	{                                \
		name(BINARY);            \
	}                                \
	TEST(mixed_##name, description)  \
	{                                \
		name(MIXED);             \
	}                                \
	static void name(const char *module)
#define ADD_BOTH(tp, name)                \
	ATF_TP_ADD_TC(tp, binary_##name); \
	ATF_TP_ADD_TC(tp, mixed_##name)

static const char *
text(const char *name)
{
	static char value[256 * 1024];

	read_sysctl(name, value, sizeof(value));
	return (value);
}

static bool
is_listed(const char *module)
{
	require_protection();
	return (cfi_admit_lists(text(CFI_ADMIT_TUNABLE), module));
}

static int
admit(const char *module)
{
	if (!is_listed(module))
		atf_tc_skip("boot with %s in " CFI_ADMIT_TUNABLE, module);
	return (load(module));
}

/* Points one of cfi_test's pointers at a function, and calls through it. */
static long
arrival(const char *suffix, int id, const char *function, size_t offset)
{
	char name[64];

	snprintf(name, sizeof(name), "debug.cfi_test.overwrite%s", suffix);
	overwrite(name, id, function, offset);
	snprintf(name, sizeof(name), "debug.cfi_test.call%s", suffix);
	return (number(name));
}

BOTH(works, "Functions pass through foreign code with no violation")
{
	long before = violations();

	admit(module);
	load("cfi_test_caller");
	ATF_CHECK_INTEQ(CFI_TEST_VENDOR,
	    number("debug.cfi_test.call_operation"));
	ATF_CHECK_INTEQ(CFI_TEST_VENDOR, number("debug.cfi_test.call_peer"));
	ATF_CHECK_INTEQ(CFI_TEST_RELAYED,
	    number("debug.cfi_test.vendor_relay"));
	ATF_CHECK_INTEQ(CFI_TEST_RELAYED, number("debug.cfi_test.vendor_echo"));
	ATF_CHECK_INTEQ(CFI_TEST_METHOD,
	    number("debug.cfi_test.vendor_dispatch"));
	ATF_CHECK_INTEQ(CFI_TEST_PEER, number("debug.cfi_test.glue_kept"));
	ATF_CHECK_INTEQ(before, violations());
	ATF_CHECK_INTEQ(0, number("debug.cfi_test.writable"));
}

BOTH(entries_only, "An open set admits only entries whose address is taken")
{
	int id = admit(module);
	long before = violations();

	ATF_CHECK_INTEQ(CFI_TEST_VENDOR, arrival("", id, "vendor_taken", 0));
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE,
	    arrival("", id, "vendor_not_taken", 0));
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE,
	    arrival("", id, "vendor_taken", CFI_TEST_MIDDLE_OFFSET));
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE, arrival("", id, "vendor_method", 0));
	ATF_CHECK_INTEQ(before + 3, violations());
}

BOTH(unrelated_sets, "A set that the module cannot get at stays as it is")
{
	int id = admit(module);

	ATF_CHECK_INTEQ(CFI_TEST_LEGAL, number("debug.cfi_test.call_private"));
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE,
	    arrival("_private", id, "vendor_taken", 0));
}

TEST(mixed_source_is_analysed, "Only the vendor's part of a module is foreign")
{
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE,
	    arrival("", admit(MIXED), "glue_kept", 0));
}

BOTH(announced, "The kernel says what it admits, and unloading undoes it")
{
	char line[128];
	long pool, targets;
	size_t open;
	int id, lines;

	require_protection();
	load("cfi_test");
	pool = number("security.cfi.pool_targets");
	targets = number("debug.cfi_test.targets");
	open = strlen(text("security.cfi.open_sets"));
	snprintf(line, sizeof(line), "cfi: %s: admitted by", module);
	lines = times_logged(line);

	id = admit(module);
	ATF_CHECK_INTEQ(lines + 1, times_logged(line));
	ATF_CHECK(cfi_admit_lists(text("security.cfi.admitted"), module));
	ATF_CHECK(number("security.cfi.pool_targets") > pool);
	ATF_CHECK(
	    strstr(text("security.cfi.open_sets"), "task.ta_func\n") != NULL);

	unload(id);
	ATF_CHECK(!cfi_admit_lists(text("security.cfi.admitted"), module));
	ATF_CHECK_INTEQ(pool, number("security.cfi.pool_targets"));
	ATF_CHECK_INTEQ(targets, number("debug.cfi_test.targets"));
	ATF_CHECK_INTEQ(open, strlen(text("security.cfi.open_sets")));
}

TEST(mixed_refused, "A vendor's object is refused unless its module is named")
{
	static const char report[] = "cfi: " MIXED ": links code built without";
	int reports = times_logged(report);

	if (is_listed(MIXED))
		atf_tc_skip("boot without " MIXED " in " CFI_ADMIT_TUNABLE);
	ATF_CHECK_ERRNO(ENOEXEC, kldload(MIXED) == -1);
	ATF_CHECK_INTEQ(reports + 1, times_logged(report));
}

TEST(list_is_sealed, "A module cannot be admitted after boot")
{
	char name[] = FOREIGN;

	ATF_REQUIRE(!is_listed(FOREIGN));
	ATF_CHECK_ERRNO(EPERM,
	    sysctlbyname(CFI_ADMIT_TUNABLE, NULL, NULL, name, sizeof(name)) ==
		-1);

	/* Nothing reads the variable again, so it need not be put back. */
	ATF_REQUIRE(kenv(KENV_SET, CFI_ADMIT_TUNABLE, name, sizeof(name)) == 0);
	ATF_CHECK_ERRNO(ENOEXEC, kldload(FOREIGN) == -1);
	ATF_REQUIRE(kenv(KENV_UNSET, CFI_ADMIT_TUNABLE, NULL, 0) == 0);
}

ATF_TP_ADD_TCS(tp)
{
	ADD_BOTH(tp, works);
	ADD_BOTH(tp, entries_only);
	ADD_BOTH(tp, unrelated_sets);
	ADD_BOTH(tp, announced);
	ATF_TP_ADD_TC(tp, mixed_source_is_analysed);
	ATF_TP_ADD_TC(tp, mixed_refused);
	ATF_TP_ADD_TC(tp, list_is_sealed);
	return (atf_no_error());
}
