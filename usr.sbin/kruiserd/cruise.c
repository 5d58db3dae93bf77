/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A round over the page identity array, from a random page and in slices, so
 * that one large guest does not hold up the others.  Besides the canaries it
 * checks that each entry has changed only as the protocol allows.
 */

#include <sys/param.h>

#include <stdlib.h>

#include "watch.h"

/* Either is about a millisecond. */
#define SLICE_PAGES    (1U << 20)
#define SLICE_CANARIES (1U << 16)

/* Pages are fetched this far ahead of their check, to overlap the misses. */
#define BATCH	   32
#define PREFETCHED 8
#define CACHE_LINE 64U

struct visit {
	struct kruiser_page page;
	const char *memory;
	bool is_new;
};

static bool
learn_late_key(struct boot *boot)
{
	const struct kruiser_header *header = boot->array.ka_header;

	if (!boot->has_late_key && KRUISER_ACQUIRE(&header->kh_has_late_key)) {
		boot->late_key = read_key(&header->kh_late_key);
		boot->has_late_key = true;
	}
	return (boot->has_late_key);
}

static bool
is_receipt(struct kruiser_key key, const struct kruiser_page *page)
{
	return (page->kp_entry.ke_receipt ==
	    kruiser_receipt(
		kruiser_secret(key, page->kp_number, page->kp_version - 1)));
}

/* The flags may already be those of the next life, so either key will do. */
static bool
has_receipt(struct boot *boot, const struct kruiser_page *page)
{
	return ((learn_late_key(boot) && is_receipt(boot->late_key, page)) ||
	    is_receipt(boot->identity.ki_key, page));
}

/* Multiply-shift hashing, with multipliers that the guest cannot learn. */
static uint32_t
fingerprint(const uint64_t salt[5], const struct kruiser_entry *entry)
{
	return (
	    (salt[0] * (uint32_t)entry->ke_object +
		salt[1] * (entry->ke_object >> 32) + salt[2] * entry->ke_size +
		salt[3] * ((uint32_t)entry->ke_stride << 16 | entry->ke_count) +
		salt[4] * ((uint32_t)entry->ke_name << 16 | entry->ke_flags)) >>
	    32);
}

static bool
tampered(struct watch *watch, enum event_kind kind,
    const struct kruiser_page *page)
{
	struct kruiser_finding place = { .kf_page = page->kp_number,
		.kf_version = page->kp_version };

	findings_suspect(watch, kind, &place);
	return (false);
}

/*
 * Whether the page has canaries to check.  Its history advances only by a step
 * that is in order, so tampering shows in every round until it is reported.
 */
static bool
audit(struct watch *watch, uint32_t number, struct visit *visit)
{
	struct boot *boot = watch->boot;
	const struct kruiser_page *page = &visit->page;
	const struct kruiser_entry *entry = &page->kp_entry;
	const uint32_t last = boot->versions[number];
	uint32_t print;

	if (!kruiser_read_page(&boot->array, number, &visit->page))
		return (false);
	if (last != 0 && (int32_t)(page->kp_version - last) < 0)
		return (tampered(watch, EVENT_OLD_VERSION, page));
	if (page->kp_version % 2 == 0) {
		if (page->kp_version != last && !has_receipt(boot, page))
			return (tampered(watch, EVENT_NO_RECEIPT, page));
		boot->versions[number] = page->kp_version;
		return (false);
	}

	visit->memory = memory_at(&watch->memory, number * KRUISER_PAGE_SIZE,
	    KRUISER_PAGE_SIZE);
	if (visit->memory == NULL || !kruiser_entry_valid(entry) ||
	    ((entry->ke_flags & KRUISER_LATE) != 0 && !learn_late_key(boot)))
		return (tampered(watch, EVENT_BAD_ENTRY, page));
	print = fingerprint(watch->salt, entry);
	if ((visit->is_new = page->kp_version != last)) {
		boot->versions[number] = page->kp_version;
		boot->prints[number] = print;
	} else if (print != boot->prints[number])
		return (tampered(watch, EVENT_CHANGED_ENTRY, page));
	return (true);
}

/* Fetches the lines of canaries from an index up to a limit. */
static inline void
prefetch(const struct visit *visit, uint32_t from, uint32_t limit)
{
	const struct kruiser_entry *entry = &visit->page.kp_entry;
	size_t first = kruiser_first_offset(entry);
	size_t end = first +
	    (size_t)MIN(limit, entry->ke_count) * entry->ke_stride;

	__builtin_prefetch(visit->memory + first);
	for (size_t at = first + (size_t)from * entry->ke_stride;
	    at < MIN(end, KRUISER_PAGE_SIZE);
	    at += MAX(entry->ke_stride, CACHE_LINE))
		__builtin_prefetch(visit->memory + at);
}

static void
damaged(void *watch, const struct kruiser_finding *finding)
{
	findings_suspect(watch, EVENT_OVERFLOW, finding);
}

/* Returns how many canaries it checked. */
static uint32_t
visit_batch(struct watch *watch, const uint32_t *numbers, size_t nnumbers)
{
	struct boot *boot = watch->boot;
	struct visit batch[BATCH];
	const struct kruiser_page *page;
	struct kruiser_key key;
	uint32_t canaries = 0;
	size_t count = 0;

	for (size_t i = 0; i < nnumbers; i++) {
		if (audit(watch, numbers[i], &batch[count]))
			prefetch(&batch[count++], 1, PREFETCHED);
	}
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count)
			prefetch(&batch[i + 1], PREFETCHED, UINT16_MAX);
		page = &batch[i].page;
		key = (page->kp_entry.ke_flags & KRUISER_LATE) != 0 ?
		    boot->late_key :
		    boot->identity.ki_key;
		if (kruiser_check(&boot->array, page,
			kruiser_secret(key, page->kp_number, page->kp_version),
			batch[i].memory, damaged, watch) == 0)
			boot->growing |= batch[i].is_new;
		boot->counted += page->kp_entry.ke_count;
		canaries += kruiser_ncanaries(&page->kp_entry);
	}
	return (canaries);
}

/* The next page that is live or has changed, or the end. */
static uint32_t
next_of_interest(const struct boot *boot, uint32_t number, uint32_t end)
{
	const uint32_t *shared = boot->array.ka_versions;
	const uint32_t *last = boot->versions;
	uint32_t version;

	for (; number < end; number++) {
		version = KRUISER_LOAD(&shared[number]);
		if (((version ^ last[number]) | (version & 1)) != 0)
			break;
	}
	return (number);
}

void
cruise_begin(struct watch *watch, uint64_t now)
{
	struct boot *boot = watch->boot;

	boot->round++;
	boot->round_at = now + watch->settings->interval;
	if (boot->health == STOPPED || boot->health == ENDED)
		boot->round_at += watch->settings->timeout / 4;
	boot->cursor = arc4random_uniform(boot->array.ka_npages);
	boot->pages_left = boot->array.ka_npages;
	boot->counted = 0;
	boot->growing = false;
}

void
cruise_slice(struct watch *watch)
{
	struct boot *boot = watch->boot;
	uint32_t batch[BATCH], end, number = boot->cursor, work = 0;
	size_t count;

	end = MIN(boot->array.ka_npages,
	    number + MIN(boot->pages_left, SLICE_PAGES));
	while (number < end && work < SLICE_CANARIES) {
		for (count = 0; count < BATCH &&
		    (number = next_of_interest(boot, number, end)) < end;
		    batch[count++] = number++) {
			__builtin_prefetch(&boot->array.ka_entries[number]);
			__builtin_prefetch(&boot->prints[number]);
		}
		work += count + visit_batch(watch, batch, count);
	}
	boot->pages_left -= number - boot->cursor;
	boot->cursor = number % boot->array.ka_npages;
	if (boot->pages_left == 0) {
		boot->objects = boot->counted;
		boot->grown |= boot->growing;
	}
}
