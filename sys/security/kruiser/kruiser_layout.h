/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Chooses the layout of a slab with canaries.  Plain C, tested on any host.
 *
 *	| header | ... |c| object |c| ... | object |c| ... | object |c| ... |
 *	|<---- lead ---->|<--- stride --->|
 *
 * An aligned first object leaves a gap before it, since its front canary must
 * be in the slab.  UMA's header stands in that gap and not at the end.
 */

#ifndef _SECURITY_KRUISER_KRUISER_LAYOUT_H_
#define _SECURITY_KRUISER_KRUISER_LAYOUT_H_

#include <security/kruiser/kruiser_format.h>

/* A slab grows by so many pages at most. */
#define KRUISER_SLAB_GROWTH 15

struct kruiser_needs {
	uint32_t kn_size;      /* a multiple of KRUISER_CANARY_SIZE */
	uint32_t kn_alignment; /* a power of 2, kept up to a page */
	uint32_t kn_most;      /* objects in a slab */
	uint32_t kn_header;    /* its bytes, but for... */
	uint32_t kn_per_64;    /* ...these, for each 64 objects or part */
	bool kn_within_page;   /* no object may cross a page boundary */
	bool kn_smallest;      /* the slab may not grow */
};

struct kruiser_layout {
	uint32_t kl_lead;
	uint32_t kl_stride;
	uint32_t kl_count;
	uint32_t kl_pages;
};

static inline uint64_t
kruiser_round_up(uint64_t value, uint64_t unit)
{
	return ((value + unit - 1) / unit * unit);
}

static inline struct kruiser_layout
kruiser_fill_slab(const struct kruiser_needs *needs, uint32_t alignment,
    uint32_t pages)
{
	const uint64_t slot = needs->kn_size + KRUISER_CANARY_SIZE;
	const uint64_t bytes = pages * KRUISER_PAGE_SIZE;
	struct kruiser_layout layout = { .kl_pages = pages };
	uint64_t at, most;

	layout.kl_stride = kruiser_round_up(slot, alignment);
	most = bytes / layout.kl_stride + 1;
	if (most > needs->kn_most)
		most = needs->kn_most;
	layout.kl_lead = kruiser_round_up(needs->kn_header +
		(most + 63) / 64 * needs->kn_per_64 + KRUISER_CANARY_SIZE,
	    alignment);
	for (at = layout.kl_lead; layout.kl_count < most && at + slot <= bytes;
	    at += layout.kl_stride) {
		if (needs->kn_within_page &&
		    at % KRUISER_PAGE_SIZE + needs->kn_size > KRUISER_PAGE_SIZE)
			break;
		layout.kl_count++;
	}
	return (layout);
}

static inline uint64_t
kruiser_percent_used(const struct kruiser_layout *layout)
{
	return (100 * (uint64_t)layout->kl_count * layout->kl_stride /
	    (layout->kl_pages * KRUISER_PAGE_SIZE));
}

/* One page is the cheapest slab to make, and large objects are few. */
static inline bool
kruiser_is_full(const struct kruiser_needs *needs,
    const struct kruiser_layout *layout)
{
	bool lenient = layout->kl_pages == 1 ||
	    needs->kn_size > KRUISER_PAGE_SIZE;

	return (kruiser_percent_used(layout) >= (lenient ? 85 : 92));
}

static inline struct kruiser_layout
kruiser_choose_layout(const struct kruiser_needs *needs)
{
	const uint32_t fewest = needs->kn_size / KRUISER_PAGE_SIZE + 1;
	struct kruiser_layout best = { .kl_pages = 1 }, next;
	uint32_t alignment = needs->kn_alignment;

	if (alignment < KRUISER_CANARY_SIZE)
		alignment = KRUISER_CANARY_SIZE;
	if (alignment > KRUISER_PAGE_SIZE)
		alignment = KRUISER_PAGE_SIZE;

	/* An object that nearly fills a page must start one. */
	if (needs->kn_within_page &&
	    kruiser_fill_slab(needs, alignment, 2).kl_count == 0)
		alignment = KRUISER_PAGE_SIZE;

	for (uint32_t pages = fewest; pages <= fewest + KRUISER_SLAB_GROWTH;
	    pages++) {
		next = kruiser_fill_slab(needs, alignment, pages);
		if (kruiser_percent_used(&next) > kruiser_percent_used(&best))
			best = next;
		if (best.kl_count > 0 &&
		    (needs->kn_smallest || kruiser_is_full(needs, &best)))
			break;
	}
	return (best);
}

#endif /* !_SECURITY_KRUISER_KRUISER_LAYOUT_H_ */
