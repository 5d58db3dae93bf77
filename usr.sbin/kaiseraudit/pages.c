/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Reads the kernel's audit of a process.
 */

#include <sys/param.h>
#include <sys/sysctl.h>

#include <errno.h>
#include <stdlib.h>

#include "pages.h"

struct kaiser_page *
read_pages(pid_t pid, size_t *count)
{
	struct kaiser_page *pages = NULL;
	int name[CTL_MAXNAME];
	size_t length = nitems(name) - 1, size;

	if (sysctlnametomib("security.kaiser.audit", name, &length) != 0)
		return (NULL);
	name[length++] = pid;

	/* A page may be added between asking for the size and reading. */
	while (sysctl(name, length, NULL, &size, NULL, 0) == 0 &&
	    (pages = reallocf(pages, ++size)) != NULL) {
		if (sysctl(name, length, pages, &size, NULL, 0) == 0) {
			*count = size / sizeof(*pages);
			return (pages);
		}
		if (errno != ENOMEM)
			break;
	}
	free(pages);
	return (NULL);
}
