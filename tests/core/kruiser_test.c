/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The page identity protocol: writers recycle pages while scanners cruise them.
 * Nothing may be reported that was not damaged, and all damage must be
 * reported. The races that the protocol exists for are also forced, one at a
 * time.
 */

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static void race(void);
#define KRUISER_RACE() race()

#include <security/kruiser/kruiser_array.h>

#define WRITERS	     2
#define SCANNERS     2
#define PAGES	     4
#define LIVES	     4000
/* Each writer's findings fit in the log. */
#define DAMAGE_EVERY 37
#define WORDS	     (KRUISER_PAGE_SIZE / KRUISER_CANARY_SIZE)
#define BASE	     0xfffffe0000000000

#define REQUIRE(condition) \
	((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static const struct kruiser_key key = { { 0x0706050403020100,
    0x0f0e0d0c0b0a0908 } };
static struct kruiser_array array;
static uint32_t memory[PAGES][WORDS];

static void (*interruption)(void);
static unsigned races_before;
static _Thread_local unsigned yield_seed;
static atomic_bool finished;
static struct kruiser_finding last;

static void
race(void)
{
	void (*interrupt)(void) = interruption;

	if (interrupt != NULL && races_before-- == 0) {
		interruption = NULL;
		interrupt();
	}
	if (yield_seed != 0 && rand_r(&yield_seed) % 64 == 0)
		sched_yield();
}

static void
boot(void)
{
	free(array.ka_header);
	array = kruiser_array_at(calloc(1, kruiser_region_size(PAGES)), PAGES);
	kruiser_publish(&array, 0, 0, key);
}

static struct kruiser_entry
slab(uint16_t slot)
{
	return ((struct kruiser_entry){ .ke_object = BASE + slot,
	    .ke_size = slot - KRUISER_CANARY_SIZE,
	    .ke_stride = slot,
	    .ke_count = KRUISER_PAGE_SIZE / slot - 1,
	    .ke_flags = KRUISER_FRONT });
}

static unsigned
scan(uint32_t number, kruiser_report_t *report)
{
	struct kruiser_page page;

	if (!kruiser_read_page(&array, number, &page) ||
	    page.kp_version % 2 == 0)
		return (0);
	REQUIRE(kruiser_entry_valid(&page.kp_entry));
	return (kruiser_check(&array, &page, kruiser_page_secret(&array, &page),
	    memory[number], report, NULL));
}

static void
remember(void *arg, const struct kruiser_finding *finding)
{
	(void)arg;
	last = *finding;
}

static void
release(uint32_t number)
{
	REQUIRE(kruiser_remove(&array, number, memory[number], kruiser_log,
	    &array));
	for (size_t i = 0; i < WORDS; i++)
		KRUISER_STORE(&memory[number][i], 0);
}

/* From 'openssl mac SIPHASH', with c-rounds:1, of the bytes 0, 1, 2 and so on.
 */
static void
cipher(void)
{
	const uint64_t word = 0x0706050403020100;
	struct kruiser_key hash;

	hash = kruiser_hash(key, NULL, 0, 0x03020100);
	REQUIRE(memcmp(&hash,
		    "\x0c\x78\x4e\x71\xac\x2b\x28\x5a"
		    "\x9f\x8e\x92\xe7\x8f\xbf\x2c\x25",
		    sizeof(hash)) == 0);
	hash = kruiser_hash(key, &word, 1, 0x0b0a0908);
	REQUIRE(memcmp(&hash,
		    "\xe5\x3f\x92\x85\x9e\x48\x19\xa8"
		    "\xdc\x06\x95\x73\x9f\xea\x8c\x65",
		    sizeof(hash)) == 0);
}

/* One byte, from either side, onto each canary of slabs of many shapes. */
static void
every_canary(void)
{
	const uint8_t bytes[] = { 0, 'A', 0x7f, 0xff };
	struct kruiser_entry entry;
	uint8_t *byte, saved;

	boot();
	for (uint16_t slot = 16; slot <= 2048; slot += slot / 16 * 4) {
		entry = slab(slot);
		REQUIRE(kruiser_add(&array, 0, memory[0], entry));
		for (uint32_t i = 0; i < 2 * (entry.ke_count + 1U); i++) {
			byte = (uint8_t *)memory[0] + (i / 2 + 1) * slot -
			    (i % 2 ? 1 : KRUISER_CANARY_SIZE);
			saved = *byte;
			*byte = bytes[i / 2 % sizeof(bytes)];
			REQUIRE(scan(0, remember) == 1);
			*byte = saved;
			REQUIRE(last.kf_damaged == (i % 2 ? 8 : 1));
			REQUIRE((last.kf_flags & KRUISER_FRONT) == (i < 2));
			REQUIRE(last.kf_object ==
			    BASE + (i < 2 ? 1 : i / 2) * slot);
		}
		release(0);
	}
	REQUIRE(array.ka_header->kh_logged == 0);
}

static void
canaries_differ(void)
{
	uint32_t first;

	boot();
	REQUIRE(kruiser_add(&array, 0, memory[0], slab(16)));
	REQUIRE(kruiser_add(&array, 1, memory[1], slab(16)));
	first = memory[0][7];
	for (size_t i = 11; i < WORDS; i += 4)
		REQUIRE(memory[0][i] != first && memory[0][i] != memory[1][i]);
	release(0);
	REQUIRE(kruiser_add(&array, 0, memory[0], slab(16)));
	REQUIRE(memory[0][7] != first);

	boot();
	kruiser_rekey(&array, (struct kruiser_key){ { 1, 2 } });
	REQUIRE(kruiser_add(&array, 0, memory[0], slab(16)));
	REQUIRE(memory[0][7] != first && scan(0, remember) == 0);
}

static void
refusals(void)
{
	struct kruiser_entry overlong = slab(64);

	boot();
	overlong.ke_count++;
	REQUIRE(!kruiser_add(&array, 0, memory[0], overlong));
	REQUIRE(!kruiser_add(&array, PAGES, memory[0], slab(64)));
	REQUIRE(!kruiser_remove(&array, 0, memory[0], remember, NULL));
	REQUIRE(kruiser_add(&array, 0, memory[0], slab(64)));
	memory[0][31] = 0;
	REQUIRE(!kruiser_add(&array, 0, memory[0], slab(64)));
	REQUIRE(scan(0, remember) == 1);
}

static void
reuse(void)
{
	release(0);
}

static void
recycle(void)
{
	release(0);
	REQUIRE(kruiser_add(&array, 0, memory[0], slab(24)));
}

static void
scan_midway(void)
{
	REQUIRE(scan(0, remember) == 0);
}

static void
forced_races(void)
{
	void (*const changes[])(void) = { reuse, recycle };
	struct kruiser_page page;

	for (unsigned i = 0; i < 2; i++) {
		for (unsigned point = 0; point < 2; point++) {
			boot();
			interruption = scan_midway;
			races_before = point;
			REQUIRE(kruiser_add(&array, 0, memory[0], slab(64)));
			interruption = changes[i];
			races_before = point;
			REQUIRE(!kruiser_read_page(&array, 0, &page));
		}
		boot();
		REQUIRE(kruiser_add(&array, 0, memory[0], slab(64)));
		REQUIRE(kruiser_read_page(&array, 0, &page));
		changes[i]();
		REQUIRE(kruiser_check(&array, &page,
			    kruiser_page_secret(&array, &page), memory[0],
			    remember, NULL) == 0);
	}
}

/* The writers damage the first canary in some lives, which the version tells.
 */
static void
genuine(void *arg, const struct kruiser_finding *finding)
{
	(void)arg;
	REQUIRE(finding->kf_version / 2 % DAMAGE_EVERY == 0 &&
	    finding->kf_index == 0);
}

static void *
writer(void *arg)
{
	const uint32_t first = (uintptr_t)arg * (PAGES / WRITERS);
	struct kruiser_entry entry;
	uint32_t number;

	yield_seed = first + 1;
	for (unsigned i = 0; i < LIVES; i++) {
		number = first + i % (PAGES / WRITERS);
		entry = slab(64 + rand_r(&yield_seed) % 200 * 4);
		REQUIRE(kruiser_add(&array, number, memory[number], entry));
		if (i / (PAGES / WRITERS) % DAMAGE_EVERY == 0)
			KRUISER_STORE(&memory[number][entry.ke_stride / 2 - 1],
			    0);
		race();
		release(number);
	}
	return (NULL);
}

static void *
scanner(void *arg)
{
	struct kruiser_finding finding;
	uint64_t record = 0;

	yield_seed = 100 + (uintptr_t)arg;
	for (bool again = true; again;) {
		again = !finished;
		for (uint32_t number = 0; number < PAGES; number++)
			scan(number, genuine);
		for (; kruiser_read_record(&array, key, record, &finding);
		    record++)
			genuine(NULL, &finding);
	}
	REQUIRE(record ==
	    PAGES * ((LIVES / (PAGES / WRITERS) - 1) / DAMAGE_EVERY + 1));
	return (NULL);
}

static void
threads(void)
{
	pthread_t writers[WRITERS], scanners[SCANNERS];

	boot();
	for (uintptr_t i = 0; i < SCANNERS; i++)
		REQUIRE(
		    !pthread_create(&scanners[i], NULL, scanner, (void *)i));
	for (uintptr_t i = 0; i < WRITERS; i++)
		REQUIRE(!pthread_create(&writers[i], NULL, writer, (void *)i));
	kruiser_rekey(&array, (struct kruiser_key){ { 1, 2 } });
	for (size_t i = 0; i < WRITERS; i++)
		pthread_join(writers[i], NULL);
	finished = true;
	for (size_t i = 0; i < SCANNERS; i++)
		pthread_join(scanners[i], NULL);
}

int
main(void)
{
	cipher();
	every_canary();
	canaries_differ();
	refusals();
	forced_races();
	threads();
}
