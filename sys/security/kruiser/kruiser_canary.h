/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The values of canaries and seals.  All are SipHash-1-3 with 128 bits of
 * output, which is written out here because the kernel's own has 64, works byte
 * by byte through memory, and is not on every host.
 *
 *	a page's secret	= SipHash(the boot's key, page number and version)
 *	four canaries	= SipHash(the page's secret, their index / 4)
 *
 * So each life of each page has its own secret, and none is stored.  The first
 * and last byte of a canary are from 0x80 to 0xbf: a NUL, ASCII or 0xff that
 * reaches it from either side always shows.  That leaves 28 secret bits.
 */

#ifndef _SECURITY_KRUISER_KRUISER_CANARY_H_
#define _SECURITY_KRUISER_KRUISER_CANARY_H_

#include <security/kruiser/kruiser_format.h>

#define KRUISER_INLINE static inline __attribute__((__always_inline__))

/* The canaries that one hash gives. */
#define KRUISER_BLOCK 4U

KRUISER_INLINE void
kruiser_sip_round(uint64_t v[4])
{
	v[0] += v[1];
	v[1] = __builtin_rotateleft64(v[1], 13) ^ v[0];
	v[0] = __builtin_rotateleft64(v[0], 32);
	v[2] += v[3];
	v[3] = __builtin_rotateleft64(v[3], 16) ^ v[2];
	v[0] += v[3];
	v[3] = __builtin_rotateleft64(v[3], 21) ^ v[0];
	v[2] += v[1];
	v[1] = __builtin_rotateleft64(v[1], 17) ^ v[2];
	v[2] = __builtin_rotateleft64(v[2], 32);
}

KRUISER_INLINE void
kruiser_sip_absorb(uint64_t v[4], uint64_t word)
{
	v[3] ^= word;
	kruiser_sip_round(v);
	v[0] ^= word;
}

KRUISER_INLINE uint64_t
kruiser_sip_squeeze(uint64_t v[4])
{
	kruiser_sip_round(v);
	kruiser_sip_round(v);
	kruiser_sip_round(v);
	return (v[0] ^ v[1] ^ v[2] ^ v[3]);
}

/*
 * Hashes some words and then the 4 bytes of a tail.  Each use of a key has its
 * own number of words.
 */
KRUISER_INLINE struct kruiser_key
kruiser_hash(struct kruiser_key key, const uint64_t *words, size_t nwords,
    uint32_t tail)
{
	uint64_t v[4] = { key.kk_word[0] ^ 0x736f6d6570736575,
		key.kk_word[1] ^ 0x646f72616e646f6d ^ 0xee,
		key.kk_word[0] ^ 0x6c7967656e657261,
		key.kk_word[1] ^ 0x7465646279746573 };
	struct kruiser_key hash;

	for (size_t i = 0; i < nwords; i++)
		kruiser_sip_absorb(v, words[i]);
	kruiser_sip_absorb(v, (uint64_t)(nwords * 8 + 4) << 56 | tail);
	v[2] ^= 0xee;
	hash.kk_word[0] = kruiser_sip_squeeze(v);
	v[1] ^= 0xdd;
	hash.kk_word[1] = kruiser_sip_squeeze(v);
	return (hash);
}

KRUISER_INLINE struct kruiser_key
kruiser_secret(struct kruiser_key key, uint64_t page, uint32_t version)
{
	return (kruiser_hash(key, &page, 1, version));
}

/* Gives away part of a secret, once its canaries are no longer looked at. */
KRUISER_INLINE uint32_t
kruiser_receipt(struct kruiser_key secret)
{
	return ((uint32_t)secret.kk_word[0]);
}

/* The canaries from an index that is a multiple of KRUISER_BLOCK. */
KRUISER_INLINE void
kruiser_canaries(struct kruiser_key secret, uint32_t index,
    uint32_t canaries[KRUISER_BLOCK])
{
	struct kruiser_key hash;
	uint64_t pair;

	hash = kruiser_hash(secret, NULL, 0, index / KRUISER_BLOCK);
	for (size_t i = 0; i < 2; i++) {
		pair = (hash.kk_word[i] & 0x3fffff3f3fffff3f) |
		    0x8000008080000080;
		canaries[2 * i] = (uint32_t)pair;
		canaries[2 * i + 1] = (uint32_t)(pair >> 32);
	}
}

static inline uint64_t
kruiser_seal_pulse(struct kruiser_key key, uint32_t beat)
{
	return (kruiser_hash(key, NULL, 0, beat).kk_word[0] << 32 | beat);
}

static inline uint64_t
kruiser_seal_record(struct kruiser_key key, const struct kruiser_record *record,
    uint64_t number)
{
	return (kruiser_hash(key, record->kr_finding, KRUISER_FINDING_WORDS,
	    (uint32_t)number)
		.kk_word[0]);
}

#endif /* !_SECURITY_KRUISER_KRUISER_CANARY_H_ */
