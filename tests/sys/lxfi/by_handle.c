/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: by_handle file
 *
 * Opens the file by its handle, as an NFS server would, and prints its size.
 */

#include <sys/param.h>
#include <sys/mount.h>

#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

int
main(int argc, char **argv)
{
	fhandle_t handle;
	int fd;

	if (argc != 2)
		errx(2, "usage: by_handle file");
	if (getfh(argv[1], &handle) != 0 ||
	    (fd = fhopen(&handle, O_RDONLY)) < 0)
		err(1, "%s", argv[1]);
	printf("%jd\n", (intmax_t)lseek(fd, 0, SEEK_END));
	return (0);
}
