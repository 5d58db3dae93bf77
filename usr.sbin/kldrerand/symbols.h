/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * "kldrerand symbols".
 */

#ifndef _KLDRERAND_SYMBOLS_H_
#define _KLDRERAND_SYMBOLS_H_

/* Exits on any error.  The directory must not exist yet. */
void write_symbols(const char *directory);

#endif /* !_KLDRERAND_SYMBOLS_H_ */
