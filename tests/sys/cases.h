/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the suites in C share.
 */

#ifndef _CASES_H_
#define _CASES_H_

#include <sys/types.h>
#include <sys/sysctl.h>

#include <atf-c.h>
#include <errno.h>
#include <string.h>

/* Opens a case's body.  The clean-up runs however the body ends. */
#define CASE(name, variable, value, clean_up)           \
	ATF_TC_WITH_CLEANUP(name);                      \
	ATF_TC_HEAD(name, tc)                           \
	{                                               \
		atf_tc_set_md_var(tc, variable, value); \
	}                                               \
	ATF_TC_CLEANUP(name, tc)                        \
	{                                               \
		clean_up();                             \
	}                                               \
	ATF_TC_BODY(name, tc)

/* Reads a sysctl that is a long, or narrower and not negative. */
static inline long
number(const char *name)
{
	long value = 0;
	size_t size = sizeof(value);

	ATF_REQUIRE_MSG(sysctlbyname(name, &value, &size, NULL, 0) == 0,
	    "%s: %s", name, strerror(errno));
	return (value);
}

#endif /* !_CASES_H_ */
