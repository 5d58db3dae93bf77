/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the kernel tells a monitor about its heap.  It is one physically
 * contiguous region, which starts at a multiple of KRUISER_ALIGN so that a host
 * finds it by looking at few pages:
 *
 *	struct kruiser_header			with the log and the names
 *	uint32_t versions[ki_npages]		by physical page number
 *	struct kruiser_entry entries[ki_npages]	likewise
 *
 * The last two are the page identity array.  The versions stand apart so that
 * passing over pages outside the heap costs little.  An entry describes the
 * canaries in its own page and no others, so a slab need not be physically
 * contiguous, and a page with no canary in it needs no entry.
 *
 * kruiser_array.h writes the region and kruiser_scan.h reads it.
 */

#ifndef _SECURITY_KRUISER_KRUISER_FORMAT_H_
#define _SECURITY_KRUISER_KRUISER_FORMAT_H_

#ifdef _KERNEL
#include <sys/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

#define KRUISER_MAGIC  0x8a5245534955524bULL
#define KRUISER_FORMAT 1
#define KRUISER_ALIGN  (2UL << 20)

#define KRUISER_PAGE_SIZE   4096UL
#define KRUISER_CANARY_SIZE 4U /* and its alignment */
#define KRUISER_MIN_STRIDE  8U
#define KRUISER_LOG_SIZE    256U
#define KRUISER_NAMES	    2048U
#define KRUISER_NAME_SIZE   32U
#define KRUISER_PULSE_HZ    20

/* Where a test may let other threads run. */
#ifndef KRUISER_RACE
#define KRUISER_RACE()
#endif

/* For whatever a writer and a reader may touch at once. */
#define KRUISER_LOAD(p)	      __atomic_load_n(p, __ATOMIC_RELAXED)
#define KRUISER_STORE(p, v)   __atomic_store_n(p, v, __ATOMIC_RELAXED)
#define KRUISER_ACQUIRE(p)    __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define KRUISER_RELEASE(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)

struct kruiser_key {
	uint64_t kk_word[2];
};

/* A canary also stands just before ke_object, in this page. */
#define KRUISER_FRONT 0x1
/* The name is a malloc type's, and not a zone's. */
#define KRUISER_LARGE 0x2
/* The page's secret comes from kh_late_key.  Set by kruiser_add(). */
#define KRUISER_LATE  0x4
#define KRUISER_FLAGS 0x7

/*
 * Canary i, below ke_count, is at ke_object + i * ke_stride + ke_size.  Its
 * object may start in an earlier page.  The front canary has index ke_count.
 */
struct kruiser_entry {
	uint64_t ke_object;  /* a kernel virtual address */
	uint32_t ke_size;    /* from an object's start to its canary */
	uint32_t ke_receipt; /* proves the last release; see kruiser_remove() */
	uint16_t ke_stride;  /* unused unless ke_count is above 1 */
	uint16_t ke_count;
	uint16_t ke_name;
	uint16_t ke_flags;
};

/* A damaged canary.  Its page, version and index identify it. */
struct kruiser_finding {
	uint64_t kf_object;
	uint32_t kf_page;
	uint32_t kf_version;
	uint32_t kf_size;
	uint32_t kf_found; /* what is there now */
	uint16_t kf_index;
	uint16_t kf_name;
	uint16_t kf_flags;   /* KRUISER_FRONT only if this canary is that one */
	uint16_t kf_damaged; /* a bit for each byte that differs */
};

#define KRUISER_FINDING_WORDS (sizeof(struct kruiser_finding) / 8)

/* A finding that the kernel made.  The seal covers it and its number. */
struct kruiser_record {
	uint64_t kr_finding[KRUISER_FINDING_WORDS];
	uint64_t kr_seal;
};

enum kruiser_state {
	KRUISER_RUNNING = 1,
	KRUISER_HALTED,
	KRUISER_PANICKED,
};

#define KRUISER_STATE_BITS 2

/* A beat is the lower half of a pulse. */
static inline enum kruiser_state
kruiser_beat_state(uint32_t beat)
{
	return (beat % (1U << KRUISER_STATE_BITS));
}

/* Never changes while one kernel runs. */
struct kruiser_identity {
	uint64_t ki_magic;
	uint64_t ki_format;
	uint64_t ki_address; /* physical, of the header */
	uint64_t ki_npages;
	/* The physical address of 4 bytes that change while the kernel runs. */
	uint64_t ki_clock;
	struct kruiser_key ki_key;
};

struct kruiser_header {
	struct kruiser_identity kh_identity;
	/* A seal in the upper half; below it a count, and 2 bits of state. */
	uint64_t kh_pulse;
	/* For pages added once random(4) is seeded. */
	struct kruiser_key kh_late_key;
	uint32_t kh_has_late_key;
	uint32_t kh_nnames;
	uint64_t kh_logged; /* record n is in kh_log[n % KRUISER_LOG_SIZE] */
	struct kruiser_record kh_log[KRUISER_LOG_SIZE];
	/* Only ever added to.  Name 0 is empty. */
	char kh_names[KRUISER_NAMES][KRUISER_NAME_SIZE];
};

_Static_assert(sizeof(struct kruiser_entry) == 24, "KRUISER_FORMAT");
_Static_assert(sizeof(struct kruiser_header) == 75872, "KRUISER_FORMAT");

static inline uint64_t
kruiser_entries_offset(uint64_t npages)
{
	return (sizeof(struct kruiser_header) + (npages + 1) / 2 * 8);
}

static inline uint64_t
kruiser_region_size(uint64_t npages)
{
	return (kruiser_entries_offset(npages) +
	    npages * sizeof(struct kruiser_entry));
}

/* One party's mapping of the region.  It holds no secret. */
struct kruiser_array {
	struct kruiser_header *ka_header;
	uint32_t *ka_versions;
	struct kruiser_entry *ka_entries;
	uint32_t ka_npages;
};

static inline struct kruiser_array
kruiser_array_at(void *region, uint32_t npages)
{
	struct kruiser_header *header = region;

	return ((struct kruiser_array){ header, (void *)(header + 1),
	    (void *)((char *)region + kruiser_entries_offset(npages)),
	    npages });
}

#endif /* !_SECURITY_KRUISER_KRUISER_FORMAT_H_ */
