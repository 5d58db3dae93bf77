/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * "kldrerand dump".
 */

#ifndef _KLDRERAND_DUMP_H_
#define _KLDRERAND_DUMP_H_

/* Exits on any error.  A null kernel means the running one. */
void print_dump(const char *kernel, const char *core);

#endif /* !_KLDRERAND_DUMP_H_ */
