/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Keys for use before random(4) can be asked, made of what it will start from:
 * the boot loader's entropy and the processor's generator.
 */

#ifndef _SECURITY_EARLY_KEY_H_
#define _SECURITY_EARLY_KEY_H_

#include <sys/linker.h>
#include <sys/random.h>

#include <machine/cpu.h>
#include <machine/md_var.h>
#include <machine/specialreg.h>

#include <crypto/sha2/sha256.h>

/* RDSEED fails while the processor's source refills. */
#define EARLY_KEY_TRIES 1024

static inline size_t
early_key_add_preloaded(SHA256_CTX *hash, const char *type)
{
	caddr_t file;

	file = preload_search_by_type(type);
	if (file == NULL || preload_fetch_addr(file) == NULL)
		return (0);
	SHA256_Update(hash, preload_fetch_addr(file), preload_fetch_size(file));
	return (preload_fetch_size(file));
}

static inline bool
early_key_hardware_word(uint64_t *word)
{
	bool valid = false;

	if ((cpu_stdext_feature & CPUID_STDEXT_RDSEED) != 0)
		__asm __volatile("rdseed %0" : "=r"(*word), "=@ccc"(valid));
	if (!valid && (cpu_feature2 & CPUID2_RDRAND) != 0)
		__asm __volatile("rdrand %0" : "=r"(*word), "=@ccc"(valid));

	/* Some processors fail by returning one of these as a success. */
	return (valid && *word != 0 && *word != UINT64_MAX);
}

static inline size_t
early_key_add_hardware(SHA256_CTX *hash)
{
	uint64_t word;
	size_t size = 0;

	for (int i = 0; i < EARLY_KEY_TRIES && size < SHA256_DIGEST_LENGTH;
	    i++) {
		if (early_key_hardware_word(&word)) {
			SHA256_Update(hash, &word, sizeof(word));
			size += sizeof(word);
		}
	}
	explicit_bzero(&word, sizeof(word));
	return (size);
}

/* Returns whether the key is secret; if not, it holds only the time. */
static inline bool
early_key_make(const char *purpose, uint8_t key[SHA256_DIGEST_LENGTH])
{
	SHA256_CTX hash;
	uint64_t cycles;
	size_t size;

	SHA256_Init(&hash);
	SHA256_Update(&hash, purpose, strlen(purpose) + 1);
	size = early_key_add_preloaded(&hash,
	    RANDOM_CACHED_BOOT_ENTROPY_MODULE);
	size += early_key_add_preloaded(&hash,
	    RANDOM_PLATFORM_BOOT_ENTROPY_MODULE);
	size += early_key_add_hardware(&hash);
	cycles = get_cyclecount();
	SHA256_Update(&hash, &cycles, sizeof(cycles));
	SHA256_Final(key, &hash);
	return (size >= SHA256_DIGEST_LENGTH);
}

#endif /* !_SECURITY_EARLY_KEY_H_ */
