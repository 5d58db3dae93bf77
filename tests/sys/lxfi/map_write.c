/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: map_write file text
 *
 * Overwrites the start of a file through a mapping, and has the pager write it.
 */

#include <sys/mman.h>

#include <err.h>
#include <fcntl.h>
#include <string.h>

int
main(int argc, char **argv)
{
	size_t size;
	void *map;

	if (argc != 3)
		errx(2, "usage: map_write file text");
	size = strlen(argv[2]);
	map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
	    open(argv[1], O_RDWR), 0);
	if (map == MAP_FAILED ||
	    msync(memcpy(map, argv[2], size), size, MS_SYNC) != 0)
		err(1, "%s", argv[1]);
	return (0);
}
