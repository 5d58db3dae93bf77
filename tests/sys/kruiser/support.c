/*
 * SPDX-License-Identifier: BSD-2-Clause
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/sysctl.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

/* The cleanup is another process, in the same directory. */
#define SAVED "settings"

/* Any unsigned sysctl of up to 64 bits. */
/* Returns the error, or 0. */
int
set_number(const char *name, int value)
{
	return (sysctlbyname(name, NULL, NULL, &value, sizeof(value)) == 0 ?
		0 :
		errno);
}

/* The next call overwrites the result. */
char *
text(const char *name)
{
	static char buffer[4 << 20];
	size_t size = sizeof(buffer) - 1;

	ATF_REQUIRE_MSG(sysctlbyname(name, buffer, &size, NULL, 0) == 0,
	    "%s: %s", name, strerror(errno));
	buffer[size] = '\0';
	return (buffer);
}

bool
is_enabled(void)
{
	return (number(KRUISER "enabled") != 0);
}

void
require_enabled(void)
{
	if (!is_enabled())
		atf_tc_skip("security.kruiser.enabled is 0");
}

/* Until so many more have ended, the one under way included. */
void
await_rounds(long count)
{
	long goal = number(KRUISER "rounds") + count;

	while (is_enabled() && number(KRUISER "rounds") < goal)
		usleep(5000);
}

void
set_up(void)
{
	if (!feature_present("kruiser"))
		atf_tc_skip("the kernel lacks options KRUISER");
	ATF_REQUIRE_MSG(kldload("kruiser_test") != -1 || errno == EEXIST,
	    "kldload kruiser_test: %s", strerror(errno));
	if (!is_enabled())
		return;
	atf_utils_create_file(SAVED, "%ld %ld\n", number(KRUISER "share"),
	    number(KRUISER "panic"));
	ATF_REQUIRE_EQ(0, set_number(KRUISER "panic", 0));
	ATF_REQUIRE_EQ(0, set_number(KRUISER "share", 500));
}

void
tear_down(void)
{
	int panic, share;
	FILE *saved;

	kldunload(kldfind("kruiser_test"));
	saved = fopen(SAVED, "r");
	if (saved != NULL && fscanf(saved, "%d %d", &share, &panic) == 2) {
		set_number(KRUISER "share", share);
		set_number(KRUISER "panic", panic);
	}
}
