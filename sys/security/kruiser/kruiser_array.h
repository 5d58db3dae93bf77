/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's side of the protocol in kruiser_scan.h.  Nothing here sleeps,
 * locks or allocates.  A page has one owner, so no two calls name the same page
 * at once; calls for different pages may overlap.
 */

#ifndef _SECURITY_KRUISER_KRUISER_ARRAY_H_
#define _SECURITY_KRUISER_KRUISER_ARRAY_H_

#include <security/kruiser/kruiser_scan.h>

/* Says that the kernel is alive, or why it has stopped.  One caller at once. */
static inline void
kruiser_beat(const struct kruiser_array *array, enum kruiser_state state)
{
	struct kruiser_header *header = array->ka_header;
	uint32_t beat = ((uint32_t)header->kh_pulse | 3) + 1 + state;

	KRUISER_RELEASE(&header->kh_pulse,
	    kruiser_seal_pulse(header->kh_identity.ki_key, beat));
}

/* Fills in the header of a zeroed region. */
static inline void
kruiser_publish(const struct kruiser_array *array, uint64_t address,
    uint64_t clock, struct kruiser_key key)
{
	struct kruiser_identity *identity = &array->ka_header->kh_identity;

	identity->ki_format = KRUISER_FORMAT;
	identity->ki_address = address;
	identity->ki_npages = array->ka_npages;
	identity->ki_clock = clock;
	identity->ki_key = key;
	array->ka_header->kh_nnames = 1;
	kruiser_beat(array, KRUISER_RUNNING);
	KRUISER_RELEASE(&identity->ki_magic, KRUISER_MAGIC);
}

/* Gives the pages that are added from now on another key.  Works once. */
static inline void
kruiser_rekey(const struct kruiser_array *array, struct kruiser_key key)
{
	struct kruiser_header *header = array->ka_header;

	if (header->kh_has_late_key)
		return;
	header->kh_late_key = key;
	KRUISER_RELEASE(&header->kh_has_late_key, 1);
}

/*
 * The index of a name, cut to fit, or 0 once the table is full.  It searches
 * the table, so keep the result.  One caller at once.
 */
static inline uint16_t
kruiser_intern(const struct kruiser_array *array, const char *name)
{
	struct kruiser_header *header = array->ka_header;
	uint32_t index;
	size_t i;

	for (index = 0; index < header->kh_nnames; index++) {
		for (i = 0; header->kh_names[index][i] == name[i]; i++) {
			if (name[i] == '\0' || i == KRUISER_NAME_SIZE - 2)
				return ((uint16_t)index);
		}
	}
	if (index == KRUISER_NAMES)
		return (0);
	for (i = 0; i < KRUISER_NAME_SIZE - 1 && name[i] != '\0'; i++)
		KRUISER_STORE(&header->kh_names[index][i], name[i]);
	header->kh_nnames++;
	return ((uint16_t)index);
}

/* Leaves a finding for the monitor.  A kruiser_report_t, given the array. */
static inline void
kruiser_log(void *array, const struct kruiser_finding *finding)
{
	struct kruiser_header *header;
	struct kruiser_record record, *shared;
	uint64_t number;

	header = ((const struct kruiser_array *)array)->ka_header;
	number = __atomic_fetch_add(&header->kh_logged, 1, __ATOMIC_RELAXED);
	shared = &header->kh_log[number % KRUISER_LOG_SIZE];
	__builtin_memcpy(record.kr_finding, finding, sizeof(*finding));
	KRUISER_RACE();
	for (size_t i = 0; i < KRUISER_FINDING_WORDS; i++)
		KRUISER_STORE(&shared->kr_finding[i], record.kr_finding[i]);
	KRUISER_RELEASE(&shared->kr_seal,
	    kruiser_seal_record(header->kh_identity.ki_key, &record, number));
}

/* A live page's secret, for those who can trust the header. */
KRUISER_INLINE struct kruiser_key
kruiser_page_secret(const struct kruiser_array *array,
    const struct kruiser_page *page)
{
	const struct kruiser_header *header = array->ka_header;

	return (kruiser_secret((page->kp_entry.ke_flags & KRUISER_LATE) != 0 ?
		header->kh_late_key :
		header->kh_identity.ki_key,
	    page->kp_number, page->kp_version));
}

/*
 * Lays the canaries of a page, which is mapped at memory, and makes it live.
 * Refuses a bad entry, and a page that is live: that would mend its canaries.
 */
KRUISER_INLINE bool
kruiser_add(const struct kruiser_array *array, uint32_t number, void *memory,
    struct kruiser_entry entry)
{
	const size_t step = entry.ke_stride / KRUISER_CANARY_SIZE;
	size_t at = kruiser_first_offset(&entry) / KRUISER_CANARY_SIZE;
	struct kruiser_entry *shared;
	struct kruiser_key secret;
	struct kruiser_page page;
	uint32_t canaries[KRUISER_BLOCK], i, version, *words = memory;

	if (number >= array->ka_npages || !kruiser_entry_valid(&entry))
		return (false);
	version = KRUISER_LOAD(&array->ka_versions[number]) + 1;
	if (version % 2 == 0)
		return (false);
	entry.ke_flags &= ~KRUISER_LATE;
	if (KRUISER_ACQUIRE(&array->ka_header->kh_has_late_key))
		entry.ke_flags |= KRUISER_LATE;

	shared = &array->ka_entries[number];
	KRUISER_STORE(&shared->ke_object, entry.ke_object);
	KRUISER_STORE(&shared->ke_size, entry.ke_size);
	KRUISER_RACE();
	KRUISER_STORE(&shared->ke_stride, entry.ke_stride);
	KRUISER_STORE(&shared->ke_count, entry.ke_count);
	KRUISER_STORE(&shared->ke_name, entry.ke_name);
	KRUISER_STORE(&shared->ke_flags, entry.ke_flags);

	page = (struct kruiser_page){ entry, number, version };
	secret = kruiser_page_secret(array, &page);
	for (i = 0; i + KRUISER_BLOCK <= entry.ke_count; i += KRUISER_BLOCK) {
		uint32_t block[KRUISER_BLOCK]; /* stays in registers */

		kruiser_canaries(secret, i, block);
		for (unsigned j = 0; j < KRUISER_BLOCK; j++, at += step)
			KRUISER_STORE(&words[at], block[j]);
	}
	if (i < kruiser_ncanaries(&entry))
		kruiser_canaries(secret, i, canaries);
	for (; i < kruiser_ncanaries(&entry); i++) {
		at = kruiser_offset(&entry, i) / KRUISER_CANARY_SIZE;
		KRUISER_STORE(&words[at], canaries[i % KRUISER_BLOCK]);
	}
	KRUISER_RACE();
	KRUISER_RELEASE(&array->ka_versions[number], version); /* A */
	return (true);
}

/*
 * Checks a page for the last time, and retires it.  False if it was not live.
 * The report function must pass each finding to kruiser_log().  The receipt
 * tells the monitor that this happened: raising the version alone is tampering.
 */
KRUISER_INLINE bool
kruiser_remove(const struct kruiser_array *array, uint32_t number,
    const void *memory, kruiser_report_t *report, void *arg)
{
	struct kruiser_key secret;
	struct kruiser_page page;

	if (number >= array->ka_npages ||
	    !kruiser_read_page(array, number, &page) ||
	    page.kp_version % 2 == 0)
		return (false);
	secret = kruiser_page_secret(array, &page);
	kruiser_check(array, &page, secret, memory, report, arg);
	KRUISER_STORE(&array->ka_entries[number].ke_receipt,
	    kruiser_receipt(secret));
	KRUISER_RELEASE(&array->ka_versions[number], page.kp_version + 1);
	__atomic_thread_fence(__ATOMIC_RELEASE); /* after B */
	return (true);
}

#endif /* !_SECURITY_KRUISER_KRUISER_ARRAY_H_ */
