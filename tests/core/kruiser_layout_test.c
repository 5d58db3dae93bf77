/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Whatever a keg needs, its slab holds an object, and the header, the objects
 * and the canaries lie inside it, aligned and apart.
 */

#include <assert.h>

#include <security/kruiser/kruiser_layout.h>

#define PAGE KRUISER_PAGE_SIZE

static void
check(const struct kruiser_needs *needs)
{
	struct kruiser_layout layout = kruiser_choose_layout(needs);
	uint64_t at = layout.kl_lead, end;

	assert(layout.kl_count > 0 && layout.kl_count <= needs->kn_most);
	assert(at <= PAGE && layout.kl_stride >= KRUISER_MIN_STRIDE);
	end = needs->kn_header +
	    (layout.kl_count + 63) / 64 * needs->kn_per_64 +
	    KRUISER_CANARY_SIZE;
	for (uint32_t i = 0; i < layout.kl_count; i++, at += layout.kl_stride) {
		assert(at >= end && at % KRUISER_CANARY_SIZE == 0);
		assert(at % needs->kn_alignment == 0);
		assert(!needs->kn_within_page ||
		    at / PAGE == (at + needs->kn_size - 1) / PAGE);
		end = at + needs->kn_size + KRUISER_CANARY_SIZE;
	}
	assert(end <= layout.kl_pages * PAGE);

	/* A per-CPU zone counts on this. */
	if (needs->kn_smallest && needs->kn_size < PAGE / 2 &&
	    needs->kn_alignment < PAGE)
		assert(layout.kl_pages == 1);
}

int
main(void)
{
	for (uint32_t size = 4; size < 32 << 20;
	    size += size < 3 * PAGE ? 4 : size / 16 * 4) {
		for (uint32_t alignment = 1; alignment <= PAGE;
		    alignment *= 2) {
			for (int way = 0; way < 8; way++)
				check(&(struct kruiser_needs){ .kn_size = size,
				    .kn_alignment = alignment,
				    .kn_most = 512,
				    .kn_header = way & 1 ? 24 : 0,
				    .kn_per_64 = way & 1 ? 16 : 0,
				    .kn_within_page = way & 2 && size <= PAGE,
				    .kn_smallest = way & 4 });
		}
	}
	return (0);
}
