/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: ask REQUEST [ARGUMENT [TIMES]]
 *
 * Makes a request for the shell tests, and prints the last answer.  sysctl(8)
 * cannot, since it reads without an argument first.  A request is one of
 * module/rerand_test.h, or else a whole name.
 */

#include <sys/types.h>
#include <sys/sysctl.h>

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int
main(int argc, char **argv)
{
	char name[128];
	uint64_t answer, argument, times;
	size_t size;

	if (argc < 2 || argc > 4)
		errx(2, "usage: ask request [argument [times]]");
	snprintf(name, sizeof(name), "%s%s",
	    strchr(argv[1], '.') != NULL ? "" : "debug.rerand_test.", argv[1]);
	argument = argc > 2 ? strtoull(argv[2], NULL, 0) : 0;
	times = argc > 3 ? strtoull(argv[3], NULL, 0) : 1;
	for (answer = 0; times > 0; times--) {
		size = sizeof(answer);
		if (sysctlbyname(name, &answer, &size, &argument,
			sizeof(argument)) != 0)
			err(1, "%s", name);
	}
	printf("%#jx\n", (uintmax_t)answer);
	return (0);
}
