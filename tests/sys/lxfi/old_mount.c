/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: old_mount device directory
 *
 * Mounts a disc with mount(2), which the system's programs have left for
 * nmount(2).  Names are converted to UTF-8.
 */

#include <sys/param.h>
#include <sys/mount.h>

#include <err.h>
#include <isofs/cd9660/cd9660_mount.h>

int
main(int argc, char **argv)
{
	char disk[] = "UTF-16BE", local[] = "UTF-8";
	struct iso_args args = { .fspec = argv[1],
		.fmask = 0777,
		.dmask = 0777,
		.flags = ISOFSMNT_KICONV,
		.cs_disk = disk,
		.cs_local = local };

	if (argc != 3)
		errx(2, "usage: old_mount device directory");
	if (mount("cd9660", argv[2], MNT_RDONLY, &args) != 0)
		err(1, "%s", argv[1]);
	return (0);
}
