/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Tests of "options CFI_TABLES".  On a kernel without it, the tests of stray
 * calls and of refused modules check that those go through, and so that it is
 * the protection which stops them.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/socket.h>
#include <sys/sysctl.h>
#include <sys/un.h>

#include <atf-c.h>
#include <errno.h>
#include <kenv.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "modules/cfi_test/cfi_test.h"

#define ENFORCE "security.cfi.enforce"
#define EXEMPT	"security.cfi.exempt."

/* Every test starts with no test module loaded, however the last one ended. */
#define TEST(name, description)                              \
	ATF_TC_WITH_CLEANUP(name);                           \
	ATF_TC_HEAD(name, tc)                                \
	{                                                    \
		atf_tc_set_md_var(tc, "descr", description); \
	}                                                    \
	ATF_TC_CLEANUP(name, tc)                             \
	{                                                    \
		unload_all();                                \
	}                                                    \
	ATF_TC_BODY(name, tc)

static void
unload_all(void)
{
	static const char *const modules[] = { "cfi_test_foreign",
		"cfi_test_stranger", "cfi_test_moving", "cfi_test_peer",
		"cfi_test" };

	for (size_t i = 0; i < nitems(modules); i++) {
		int id = kldfind(modules[i]);

		if (id != -1)
			(void)kldunload(id);
	}
}

static bool protected(void)
{
	return (feature_present("cfi_tables"));
}

static void
require_protection(void)
{
	if (!protected())
		atf_tc_skip("the kernel has no \"options CFI_TABLES\"");
}

static int
load(const char *module)
{
	int id = kldload(module);

	ATF_REQUIRE_MSG(id != -1,
	    "kldload %s: %s; cfi_tables(4) says how to build it", module,
	    strerror(errno));
	return (id);
}

static void
unload(int id)
{
	ATF_REQUIRE_MSG(kldunload(id) == 0, "kldunload: %s", strerror(errno));
}

static void
read_sysctl(const char *name, void *value, size_t size)
{
	ATF_REQUIRE_MSG(sysctlbyname(name, value, &size, NULL, 0) == 0,
	    "%s: %s", name, strerror(errno));
}

/* Reads an int or a long; amd64 is little-endian. */
static long
number(const char *name)
{
	long value = 0;

	read_sysctl(name, &value, sizeof(value));
	return (value);
}

static long
violations(void)
{
	return (protected() ? number("security.cfi.violations") : 0);
}

/* How often text occurs in the kernel's message buffer, and where last. */
static int
search_log(const char *text, const char **last)
{
	size_t size = number("kern.msgbufsize");
	char *log = calloc(1, size + 1);
	int count = 0;

	ATF_REQUIRE(log != NULL);
	read_sysctl("kern.msgbuf", log, size);
	for (char *at = log;
	    (at = memmem(at, log + size - at, text, strlen(text))) != NULL;
	    at++) {
		*last = at;
		count++;
	}
	return (count);
}

static int
times_logged(const char *text)
{
	const char *last;

	return (search_log(text, &last));
}

static void
write_sysctl(const char *name, const void *value, size_t size)
{
	ATF_REQUIRE_MSG(sysctlbyname(name, NULL, NULL, value, size) == 0,
	    "%s: %s", name, strerror(errno));
}

/* Loads cfi_test, and points its handler at function + offset. */
static void
overwrite_handler(const char *function, size_t offset)
{
	struct kld_sym_lookup symbol = { .version = sizeof(symbol),
		.symname = __DECONST(char *, function) };
	int id = load("cfi_test");
	uint64_t address;

	ATF_REQUIRE_INTEQ(CFI_TEST_LEGAL, number("debug.cfi_test.call"));
	ATF_REQUIRE(kldsym(id, KLDSYM_LOOKUP, &symbol) == 0);
	address = symbol.symvalue + offset;
	write_sysctl("debug.cfi_test.overwrite", &address, sizeof(address));
}

static void
check_stray_call(const char *function, size_t offset, const char *report,
    enum cfi_test_arrival unprotected)
{
	int reports = times_logged(report);
	long before = violations();

	overwrite_handler(function, offset);
	if (!protected()) {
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
	    "may not reach cfi_test_legal+0x6\n", CFI_TEST_MIDDLE);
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
	struct sockaddr_un devd = { .sun_family = AF_UNIX,
		.sun_path = "/var/run/devd.seqpacket.pipe" };
	struct pollfd ready = { .fd = socket(AF_UNIX, SOCK_SEQPACKET, 0),
		.events = POLLIN };
	char site[64], key[17], wanted[256], event[1024];

	require_protection();
	if (connect(ready.fd, (struct sockaddr *)&devd, sizeof(devd)) != 0)
		atf_tc_skip("devd(8) is not running");

	/* No other test has this target, so no earlier event can match. */
	overwrite_handler("cfi_test_other_type", 1);
	provoke(site, key);
	*strchr(site, '.') = '+';
	snprintf(wanted, sizeof(wanted),
	    "!system=CFI subsystem=call type=VIOLATION outcome=stopped key=%s "
	    "pid=0 site=\"%s\" target=\"cfi_test_other_type+0x1\" set=\"",
	    key, site);
	do {
		ATF_REQUIRE_MSG(poll(&ready, 1, 10000) == 1, "no %s", wanted);
		memset(event, 0, sizeof(event));
		ATF_REQUIRE(read(ready.fd, event, sizeof(event) - 1) > 0);
	} while (strstr(event, wanted) == NULL);
}

static void
check_refused(const char *module, const char *report)
{
	int reports = times_logged(report);

	if (!protected()) {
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
