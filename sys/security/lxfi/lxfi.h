/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the kernel's part of "options LXFI" shares, and offers to tests.
 */

#ifndef _SECURITY_LXFI_LXFI_H_
#define _SECURITY_LXFI_LXFI_H_

#include <sys/param.h>
#include <sys/malloc.h>
#include <sys/sysctl.h>

#include "lxfi_gate.h"

#define LXFI_TITLE_SIZE sizeof("instance 4294967295")

MALLOC_DECLARE(M_LXFI);
SYSCTL_DECL(_security_lxfi);

/* What a report calls a principal, within its module. */
void lxfi_title(char title[static LXFI_TITLE_SIZE],
    const struct lxfi_principal *);

/*
 * For tests.  The calling kernel thread's next violation ends the thread
 * instead of the system.  False withdraws this.  One thread at a time.
 */
void lxfi_expect_violation(bool);

#endif /* !_SECURITY_LXFI_LXFI_H_ */
