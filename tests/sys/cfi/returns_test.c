/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Tests of "options CFI_RETURNS".  On a kernel without it, the tests of stray
 * returns check that those go through.
 */

#include <sys/param.h>
#include <sys/wait.h>

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "support.h"

static void
check_stray_return(const char *sysctl, const char *report)
{
	int stopped = feature_present("cfi_returns");
	int reports = times_logged(report);
	long before = violations();

	load("cfi_test");
	ATF_CHECK_INTEQ(CFI_TEST_NOWHERE, number(sysctl));
	ATF_CHECK_INTEQ(!stopped, number("debug.cfi_test.stray_returns"));
	ATF_CHECK_INTEQ(before + stopped, violations());
	ATF_CHECK_INTEQ(reports + stopped, times_logged(report));
}

TEST(to_entry, "A return to a function's entry is stopped")
{
	check_stray_return("debug.cfi_test.return_to_entry",
	    "may not reach cfi_test_arrive\n");
}

TEST(to_other_site, "A return to a call of another function is stopped")
{
	check_stray_return("debug.cfi_test.return_to_site",
	    "may not reach cfi_test_other_caller+");
}

TEST(unusual_returns, "A fault in copyin and a new process return as before")
{
	long before = violations();
	int status;
	pid_t child;

	ATF_CHECK_ERRNO(EFAULT, open((const char *)1, O_RDONLY) == -1);
	ATF_REQUIRE((child = fork()) != -1);
	if (child == 0)
		_exit(7);
	ATF_REQUIRE_INTEQ(child, waitpid(child, &status, 0));
	ATF_CHECK_INTEQ(7, WEXITSTATUS(status));
	ATF_CHECK_INTEQ(before, violations());
}

TEST(unload_removes_pairs, "A module's pairs come and go with it")
{
	long before;
	int id;

	if (!feature_present("cfi_returns"))
		atf_tc_skip("the kernel has no \"options CFI_RETURNS\"");
	before = number("security.cfi.return_pairs");
	id = load("cfi_test");
	ATF_CHECK(number("security.cfi.return_pairs") > before);
	unload(id);
	ATF_CHECK_INTEQ(before, number("security.cfi.return_pairs"));
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, to_entry);
	ATF_TP_ADD_TC(tp, to_other_site);
	ATF_TP_ADD_TC(tp, unusual_returns);
	ATF_TP_ADD_TC(tp, unload_removes_pairs);
	return (atf_no_error());
}
