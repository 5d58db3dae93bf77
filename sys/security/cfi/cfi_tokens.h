/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Sets of tokens, as the solver keeps them and as a solved graph does.  Private
 * to cfi_flow.c.
 */

#ifndef _SECURITY_CFI_CFI_TOKENS_H_
#define _SECURITY_CFI_CFI_TOKENS_H_

#include "cfi_vector.h"

#define NONE (~0u)

/*
 * A set of tokens is a sparse bitmap.  Within its class, a token's number is
 * its base node's, or comes after those in order of appearance, which keeps one
 * unit's functions in one word.  A word has one class, so edges filter by word.
 */
#define WORD_BITS   64
#define CLASS_SHIFT 28

struct word {
	uint64_t bits;
	uint64_t unsent;
	uint32_t position; /* class << CLASS_SHIFT | number / WORD_BITS */
};
typedef CFI_VECTOR(struct word) tokens_t; /* sorted by position */

static inline struct word
token_word(uint64_t id, uint32_t number)
{
	return ((struct word){ .bits = (uint64_t)1 << number % WORD_BITS,
	    .position = CFI_CLASS_OF(id) << CLASS_SHIFT | number / WORD_BITS });
}

/* The number of the lowest token among bits, which belong to word. */
static inline uint32_t
token_number(const struct word *word, uint64_t bits)
{
	return (word->position % (1u << CLASS_SHIFT) * WORD_BITS +
	    __builtin_ctzll(bits));
}

/* The first word, from low on, whose position is not below the given one. */
static inline uint32_t
seek_word(const tokens_t *set, uint32_t low, uint32_t position)
{
	uint32_t high = low;

	for (uint32_t step = 1;
	    high < set->count && set->at[high].position < position; step *= 2) {
		low = high + 1;
		high += step;
	}
	if (high > set->count)
		high = set->count;
	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (set->at[middle].position < position)
			low = middle + 1;
		else
			high = middle;
	}
	return (low);
}

/* Merge in words whose positions the set lacks, from the back. */
static inline void
insert_words(tokens_t *set, const tokens_t *more)
{
	uint32_t i = set->count, j = more->count;

	set->count += j;
	CFI_VECTOR_RESERVE(set, set->count);
	while (j > 0) {
		struct word *last = &set->at[i + j - 1];

		if (i > 0 && set->at[i - 1].position > more->at[j - 1].position)
			*last = set->at[--i];
		else
			*last = more->at[--j];
	}
}

static inline uint32_t
find_base(const struct cfi_graph *base, uint64_t id)
{
	size_t low = 0, high = base->cg_nodes;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (base->cg_ids[middle] == id)
			return (middle);
		if (base->cg_ids[middle] < id)
			low = middle + 1;
		else
			high = middle;
	}
	return (NONE);
}

static inline bool
base_holds(const struct cfi_graph *base, uint32_t node, uint32_t token)
{
	size_t low = base->cg_token_start[node];
	size_t high = base->cg_token_start[node + 1];

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (base->cg_tokens[middle] == token)
			return (true);
		if (base->cg_tokens[middle] < token)
			low = middle + 1;
		else
			high = middle;
	}
	return (false);
}

#endif /* !_SECURITY_CFI_CFI_TOKENS_H_ */
