/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * For compile-kernel.sh, which links nothing: FreeBSD does not install the
 * kernel's header of this name.
 */

#pragma once

#define SHA256_DIGEST_LENGTH 32

typedef struct {
	uint64_t opaque[16];
} SHA256_CTX;

void SHA256_Init(SHA256_CTX *);
void SHA256_Update(SHA256_CTX *, const void *, size_t);
void SHA256_Final(unsigned char *, SHA256_CTX *);
