/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Stands in for vmm(4) under the real libvmmapi.  A machine's device is a file
 * in the current directory.  It has RAM below and above a boot ROM.
 */

#include <sys/param.h>
#include <sys/ioctl.h>
#include <sys/module.h>

#include <security/compat.h>

#include COMPAT_VMM_SEGMENTS_H

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <vmmapi.h>

#define MIB (1UL << 20)

static const struct vm_memmap maps[] = {
	{ .gpa = 0, .segid = VM_SYSMEM, .len = 8 * MIB },
	{ .gpa = 8 * MIB, .segid = VM_BOOTROM, .len = 2 * MIB },
	{ .gpa = 12 * MIB,
	    .segid = VM_SYSMEM,
	    .segoff = 8 * MIB,
	    .len = 4 * MIB },
};

int
modfind(const char *name __unused)
{
	return (1);
}

int
open(const char *path, int flags, ...)
{
	if (strcmp(path, "/dev/vmmctl") == 0)
		path = "/dev/null";
	else if (strncmp(path, "/dev/vmm/", strlen("/dev/vmm/")) == 0)
		path += strlen("/dev/vmm/");
	return (openat(AT_FDCWD, path, flags, 0600));
}

int
ioctl(int fd __unused, unsigned long request, ...)
{
	struct vm_memmap *map;
	va_list arguments;

	va_start(arguments, request);
	map = va_arg(arguments, struct vm_memmap *);
	va_end(arguments);
	for (size_t i = 0; request == VM_MMAP_GETNEXT && i < nitems(maps);
	    i++) {
		if (maps[i].gpa >= map->gpa) {
			*map = maps[i];
			return (0);
		}
	}
	errno = request == VM_MMAP_GETNEXT ? ENOENT : ENOTTY;
	return (-1);
}
