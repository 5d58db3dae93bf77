/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * puppet FILE MEBIBYTES LOW-MEBIBYTES: a guest for kruiserd to watch in real
 * time.  It obeys each line of its input, and then echoes it.
 */

#include <sys/mman.h>

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel.h"

static struct kernel kernel;
static bool beating, ticking;

static void
obey(const char *line)
{
	char zone[64];
	unsigned a, b;

	if (sscanf(line, "boot %u", &a) == 1) {
		kernel_boot(&kernel, (uint64_t)a << 20, arc4random());
		beating = ticking = true;
	} else if (sscanf(line, "add %u %u %63[^\n]", &a, &b, zone) == 3)
		REQUIRE(kernel_add(&kernel, a, b, zone));
	else if (sscanf(line, "overflow %u %u", &a, &b) == 2)
		kernel_overflow(&kernel, a, b);
	else if (sscanf(line, "remove %u", &a) == 1)
		REQUIRE(kernel_remove(&kernel, a));
	else if (strcmp(line, "silence\n") == 0)
		beating = false;
	else if (strcmp(line, "halt\n") == 0) {
		kruiser_beat(&kernel.array, KRUISER_HALTED);
		beating = ticking = false;
	} else
		errx(1, "unknown order: %s", line);
}

int
main(int argc, char **argv)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char line[128], *bytes;
	uint64_t size;
	int fd;

	REQUIRE(argc == 4);
	size = strtoull(argv[2], NULL, 10) << 20;
	fd = open(argv[1], O_RDWR | O_CREAT, 0600);
	REQUIRE(fd != -1 && ftruncate(fd, size) == 0);
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(bytes != MAP_FAILED);
	kernel.memory = split_memory(bytes, size,
	    strtoull(argv[3], NULL, 10) << 20, 4ULL << 30);

	setbuf(stdin, NULL);
	setbuf(stdout, NULL);
	for (;;) {
		if (poll(&input, 1, 1000 / KRUISER_PULSE_HZ) == 1) {
			if (fgets(line, sizeof(line), stdin) == NULL)
				return (0);
			obey(line);
			fputs(line, stdout);
		}
		if (ticking)
			kernel_tick(&kernel);
		if (beating)
			kruiser_beat(&kernel.array, KRUISER_RUNNING);
	}
}
