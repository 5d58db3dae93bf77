/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Reads the page identity array and checks canaries, for kruiserd(8) and for
 * the kernel alike.  It takes no lock, writes nothing shared and trusts nothing
 * that it reads.  tests/model/kruiser.pml checks it with kruiser_array.h.
 *
 * Invariant: while a page's version is odd, its entry does not change and the
 * page holds the canaries of that version.
 *
 *	kernel				scanner
 *	lay canaries, write entry	v = version; even? skip		(C)
 *	version++		(A)	copy entry
 *	... the page is heap ...	version != v? skip		(D)
 *	check canaries, log damage	read a canary; it differs
 *	version++		(B)	version != v? skip		(E)
 *	... the page is reused ...	report
 *
 * C pairs with A.  The fence in D and E pairs with the one after B: a scanner
 * that has seen anything of the page's next use also sees B.  What it skips for
 * that reason, the kernel has checked itself.
 */

#ifndef _SECURITY_KRUISER_KRUISER_SCAN_H_
#define _SECURITY_KRUISER_KRUISER_SCAN_H_

#include <security/kruiser/kruiser_canary.h>

/* One life of one page, in the scanner's own memory. */
struct kruiser_page {
	struct kruiser_entry kp_entry;
	uint32_t kp_number;
	uint32_t kp_version;
};

typedef void kruiser_report_t(void *, const struct kruiser_finding *);

KRUISER_INLINE size_t
kruiser_first_offset(const struct kruiser_entry *entry)
{
	return ((entry->ke_object + entry->ke_size) % KRUISER_PAGE_SIZE);
}

KRUISER_INLINE uint32_t
kruiser_ncanaries(const struct kruiser_entry *entry)
{
	return (entry->ke_count + ((entry->ke_flags & KRUISER_FRONT) != 0));
}

KRUISER_INLINE size_t
kruiser_offset(const struct kruiser_entry *entry, uint32_t index)
{
	if (index == entry->ke_count)
		return ((entry->ke_object - KRUISER_CANARY_SIZE) %
		    KRUISER_PAGE_SIZE);
	return (kruiser_first_offset(entry) + (size_t)index * entry->ke_stride);
}

/* Whether there are canaries, and all are aligned and inside the page. */
KRUISER_INLINE bool
kruiser_entry_valid(const struct kruiser_entry *entry)
{
	if (kruiser_ncanaries(entry) == 0 || entry->ke_name >= KRUISER_NAMES ||
	    (entry->ke_flags & ~KRUISER_FLAGS) != 0 ||
	    (entry->ke_object | entry->ke_size) % KRUISER_CANARY_SIZE != 0)
		return (false);
	return (entry->ke_count <= 1 ||
	    (entry->ke_stride >= KRUISER_MIN_STRIDE &&
		entry->ke_stride % KRUISER_CANARY_SIZE == 0 &&
		kruiser_offset(entry, entry->ke_count - 1U) <
		    KRUISER_PAGE_SIZE));
}

/* D and E. */
KRUISER_INLINE bool
kruiser_unchanged(const struct kruiser_array *array,
    const struct kruiser_page *page)
{
	KRUISER_RACE();
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return (KRUISER_LOAD(&array->ka_versions[page->kp_number]) ==
	    page->kp_version);
}

/* Copies a page's version and entry.  False if they changed meanwhile. */
KRUISER_INLINE bool
kruiser_read_page(const struct kruiser_array *array, uint32_t number,
    struct kruiser_page *page)
{
	const struct kruiser_entry *entry = &array->ka_entries[number];

	page->kp_number = number;
	page->kp_version = KRUISER_ACQUIRE(&array->ka_versions[number]);
	page->kp_entry.ke_object = KRUISER_LOAD(&entry->ke_object);
	page->kp_entry.ke_size = KRUISER_LOAD(&entry->ke_size);
	KRUISER_RACE();
	page->kp_entry.ke_receipt = KRUISER_LOAD(&entry->ke_receipt);
	page->kp_entry.ke_stride = KRUISER_LOAD(&entry->ke_stride);
	page->kp_entry.ke_count = KRUISER_LOAD(&entry->ke_count);
	page->kp_entry.ke_name = KRUISER_LOAD(&entry->ke_name);
	page->kp_entry.ke_flags = KRUISER_LOAD(&entry->ke_flags);
	return (kruiser_unchanged(array, page));
}

static inline struct kruiser_finding
kruiser_describe(const struct kruiser_page *page, uint32_t index,
    uint32_t expected, uint32_t found)
{
	const struct kruiser_entry *entry = &page->kp_entry;
	struct kruiser_finding finding = { .kf_object = entry->ke_object,
		.kf_page = page->kp_number,
		.kf_version = page->kp_version,
		.kf_size = entry->ke_size,
		.kf_found = found,
		.kf_index = (uint16_t)index,
		.kf_name = entry->ke_name,
		.kf_flags = entry->ke_flags };

	if (index < entry->ke_count) {
		finding.kf_object += (uint64_t)index * entry->ke_stride;
		finding.kf_flags &= ~KRUISER_FRONT;
	}
	for (unsigned i = 0; i < KRUISER_CANARY_SIZE; i++) {
		if ((uint8_t)((expected ^ found) >> 8 * i) != 0)
			finding.kf_damaged |= 1U << i;
	}
	return (finding);
}

/*
 * Reports each damaged canary of a live page with a valid entry, which is
 * mapped at memory, and returns how many it reported.
 */
KRUISER_INLINE unsigned
kruiser_check(const struct kruiser_array *array,
    const struct kruiser_page *page, struct kruiser_key secret,
    const void *memory, kruiser_report_t *report, void *arg)
{
	const struct kruiser_entry entry = page->kp_entry;
	const uint32_t *words = memory;
	const size_t step = entry.ke_stride / KRUISER_CANARY_SIZE;
	size_t at = kruiser_first_offset(&entry) / KRUISER_CANARY_SIZE;
	struct kruiser_finding finding;
	uint32_t canaries[KRUISER_BLOCK], differ, found, i;
	unsigned damaged = 0;

	for (i = 0; i < kruiser_ncanaries(&entry); i += KRUISER_BLOCK) {
		kruiser_canaries(secret, i, canaries);
		if (i + KRUISER_BLOCK <= entry.ke_count) {
			differ = 0;
			for (unsigned j = 0; j < KRUISER_BLOCK; j++, at += step)
				differ |= KRUISER_LOAD(&words[at]) ^
				    canaries[j];
			if (__builtin_expect(differ == 0, 1))
				continue;
		}
		for (unsigned j = 0;
		    j < KRUISER_BLOCK && i + j < kruiser_ncanaries(&entry);
		    j++) {
			found = KRUISER_LOAD(
			    &words[kruiser_offset(&entry, i + j) /
				KRUISER_CANARY_SIZE]);
			if (__builtin_expect(found == canaries[j], 1))
				continue;
			if (!kruiser_unchanged(array, page))
				return (damaged);
			finding = kruiser_describe(page, i + j, canaries[j],
			    found);
			report(arg, &finding);
			damaged++;
		}
	}
	return (damaged);
}

/* Copies a record of the log.  False if it is unfinished, gone or forged. */
static inline bool
kruiser_read_record(const struct kruiser_array *array, struct kruiser_key key,
    uint64_t number, struct kruiser_finding *finding)
{
	const struct kruiser_record *shared;
	struct kruiser_record record;

	shared = &array->ka_header->kh_log[number % KRUISER_LOG_SIZE];
	record.kr_seal = KRUISER_ACQUIRE(&shared->kr_seal);
	for (size_t i = 0; i < KRUISER_FINDING_WORDS; i++)
		record.kr_finding[i] = KRUISER_LOAD(&shared->kr_finding[i]);
	__builtin_memcpy(finding, record.kr_finding, sizeof(*finding));
	return (record.kr_seal == kruiser_seal_record(key, &record, number));
}

/* Copies a name, with ? for whatever is not printable ASCII. */
static inline void
kruiser_read_name(const struct kruiser_array *array, uint16_t index,
    char name[KRUISER_NAME_SIZE])
{
	const char *shared = array->ka_header->kh_names[index % KRUISER_NAMES];
	size_t i;
	char c;

	for (i = 0; i < KRUISER_NAME_SIZE - 1; i++) {
		if ((c = KRUISER_LOAD(&shared[i])) == '\0')
			break;
		name[i] = c >= ' ' && c <= '~' ? c : '?';
	}
	name[i] = '\0';
}

#endif /* !_SECURITY_KRUISER_KRUISER_SCAN_H_ */
