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
#include <sys/linker.h>
#include <sys/random.h>

#include <machine/cpu.h>
#include <machine/md_var.h>
#include <machine/specialreg.h>

#include <crypto/sha2/sha256.h>
#include <security/rerand/rerand_internal.h>

/* RDSEED fails while the processor's source refills. */
#define HARDWARE_TRIES 1024

/* More than the frames of a move take. */
#define SCRUB_SIZE 1536

static uint8_t early_key[SHA256_DIGEST_LENGTH];
static bool early_key_is_secret;

/* One block of arc4random(9)'s cipher, which costs as much as one word. */
static uint64_t stock[8];
static u_int stocked;

static size_t
add_preloaded(SHA256_CTX *hash, const char *type)
{
	caddr_t file;

	file = preload_search_by_type(type);
	if (file == NULL || preload_fetch_addr(file) == NULL)
		return (0);
	SHA256_Update(hash, preload_fetch_addr(file), preload_fetch_size(file));
	return (preload_fetch_size(file));
}

static bool
hardware_word(uint64_t *word)
{
	bool valid = false;

	if ((cpu_stdext_feature & CPUID_STDEXT_RDSEED) != 0)
		__asm __volatile("rdseed %0" : "=r"(*word), "=@ccc"(valid));
	if (!valid && (cpu_feature2 & CPUID2_RDRAND) != 0)
		__asm __volatile("rdrand %0" : "=r"(*word), "=@ccc"(valid));

	/* Some processors fail by returning one of these as a success. */
	return (valid && *word != 0 && *word != UINT64_MAX);
}

static size_t
add_hardware(SHA256_CTX *hash)
{
	uint64_t word;
	size_t size = 0;

	for (int i = 0; i < HARDWARE_TRIES && size < sizeof(early_key); i++) {
		if (hardware_word(&word)) {
			SHA256_Update(hash, &word, sizeof(word));
			size += sizeof(word);
		}
	}
	explicit_bzero(&word, sizeof(word));
	return (size);
}

static void
seed_early(void *arg __unused)
{
	static const char purpose[] = "rerand";
	SHA256_CTX hash;
	uint64_t cycles;
	size_t size;

	SHA256_Init(&hash);
	SHA256_Update(&hash, purpose, sizeof(purpose));
	size = add_preloaded(&hash, RANDOM_CACHED_BOOT_ENTROPY_MODULE);
	size += add_preloaded(&hash, RANDOM_PLATFORM_BOOT_ENTROPY_MODULE);
	size += add_hardware(&hash);
	cycles = get_cyclecount();
	SHA256_Update(&hash, &cycles, sizeof(cycles));
	SHA256_Final(early_key, &hash);

	early_key_is_secret = size >= sizeof(early_key);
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
