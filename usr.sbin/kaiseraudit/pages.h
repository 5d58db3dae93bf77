/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Reads the kernel's audit of a process.
 */

#ifndef _PAGES_H_
#define _PAGES_H_

#include <security/kaiser/kaiser.h>

/* Returns an array to free, or NULL with errno set. */
struct kaiser_page *read_pages(pid_t pid, size_t *count);

#endif /* !_PAGES_H_ */
