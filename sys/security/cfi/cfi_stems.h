/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Which tokens may have a part among the added nodes; private to cfi_flow.c.
 * cfi_flow_part() makes a stem from a token, adds the key, and scrambles the
 * sum in a way that can be undone.  So a part nearly tells its token's stem.
 */

#ifndef _SECURITY_CFI_CFI_STEMS_H_
#define _SECURITY_CFI_CFI_STEMS_H_

#include "cfi_nodes.h"

/* A filter: a token with an added part has its bit set, and few others do. */
struct stems {
	uint64_t *bits;
	uint32_t count;
};
#define MOST_STEM_WORDS (1u << 20)

/* The stem plus the key, given the bits that made way for the part's class. */
static inline uint64_t
unpart(uint64_t part, uint64_t lost)
{
	uint64_t id = part >> CFI_CLASS_BITS | lost << (64 - CFI_CLASS_BITS);

	id = (id ^ (id >> 31) ^ (id >> 62)) * 0x319642b2d24d8ec3;
	return (id ^ (id >> 32));
}

/* A stem and its parts differ by a key, and so hardly in their upper halves. */
static inline uint32_t
stem_bit(const struct stems *stems, uint64_t stem)
{
	return ((stem >> 32) * stems->count >> 32);
}

static inline void
mark_stem(struct stems *stems, uint64_t stem)
{
	uint32_t bit = stem_bit(stems, stem);

	stems->bits[bit / 64] |= (uint64_t)1 << bit % 64;
}

static inline bool
is_suspect(const struct stems *stems, uint64_t token)
{
	uint32_t bit = stem_bit(stems, cfi_flow_stem(token));

	return ((stems->bits[bit / 64] >> bit % 64 & 1) != 0);
}

/* Any added node may be a part.  Mark each stem that it could have. */
static inline struct stems
mark_stems(const struct graph *g)
{
	uint32_t words = g->ids.count < MOST_STEM_WORDS / CLASSES ?
	    g->ids.count * CLASSES :
	    MOST_STEM_WORDS;
	struct stems stems = { cfi_flow_alloc(words * sizeof(uint64_t)),
		words * 64 };

	for (uint32_t i = 0; i < g->ids.count; i++)
		for (unsigned lost = 0; lost < CLASSES; lost++) {
			uint64_t most = unpart(g->ids.at[i], lost);

			mark_stem(&stems, most);
			mark_stem(&stems, most - (uint32_t)~0);
		}
	return (stems);
}

#endif /* !_SECURITY_CFI_CFI_STEMS_H_ */
