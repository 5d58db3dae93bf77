/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The random numbers behind addresses and keys.
 *
 * They come from arc4random(9) once random(4) is seeded.  Preloaded modules are
 * linked before it can even be asked, so theirs come from SHA-256, keyed with
 * what random(4) will start from: the boot loader's entropy and the processor's
 * generator.  Each use replaces that key, so it tells nothing of earlier draws.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/random.h>

#include <crypto/sha2/sha256.h>
#include <security/early_key.h>
#include <security/rerand/rerand_internal.h>

/* More than the frames of a move take. */
#define SCRUB_SIZE 1536

static uint8_t early_key[SHA256_DIGEST_LENGTH];
static bool early_key_is_secret;

/* One block of arc4random(9)'s cipher, which costs as much as one word. */
static uint64_t stock[8];
static u_int stocked;

static void
seed_early(void *arg __unused)
{
	early_key_is_secret = early_key_make("rerand", early_key);
	if (!early_key_is_secret)
		printf("rerand: no entropy from the loader or the processor; "
		       "preloaded modules start at guessable addresses\n");
}
SYSINIT(rerand_seed, SI_SUB_KLD, SI_ORDER_FIRST, seed_early, NULL);

static void
derive(uint8_t use, void *digest)
{
	SHA256_CTX hash;

	SHA256_Init(&hash);
	SHA256_Update(&hash, early_key, sizeof(early_key));
	SHA256_Update(&hash, &use, sizeof(use));
	SHA256_Final(digest, &hash);
}

/* Unseeded, arc4random(9) would block, or be tainted for everyone. */
static bool
system_is_seeded(void)
{
	return (!cold && is_random_seeded());
}

bool
rerand_random_is_seeded(void)
{
	return (early_key_is_secret || system_is_seeded());
}

uint64_t
rerand_random(void)
{
	uint64_t word;

	sx_assert(&rerand_lock, SA_XLOCKED);
	if (stocked == 0 && system_is_seeded()) {
		arc4random_buf(stock, sizeof(stock));
		stocked = nitems(stock);
	} else if (stocked == 0) {
		/* One word, so that none is left over for after the seeding. */
		derive(0, stock);
		derive(1, early_key);
		stocked = 1;
	}
	word = stock[--stocked];
	stock[stocked] = 0;
	return (word);
}

/* No result is likelier than another by more than bound / 2^64 of itself. */
uint64_t
rerand_random_below(uint64_t bound)
{
	return (((__uint128_t)rerand_random() * bound) >> 64);
}

/* Erases the addresses and keys that the caller's callees left on the stack. */
void __noinline
rerand_scrub_stack(void)
{
	uint64_t dead[SCRUB_SIZE / sizeof(uint64_t)];

	explicit_bzero(dead, sizeof(dead));
}
