/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Sets of tokens, private to cfi_flow.c.  Most nodes hold one of a few large
 * sets, so a set is stored once, never changes, and goes by a number.  What is
 * computed from sets is remembered by their numbers, and so is computed once.
 */

#ifndef _SECURITY_CFI_CFI_TOKENS_H_
#define _SECURITY_CFI_CFI_TOKENS_H_

#include "cfi_vector.h"

#define NONE  (~0u)
#define EMPTY 0 /* the set */

typedef CFI_VECTOR(uint32_t) numbers_t;

/* Open addressing, half full at most.  A slot is 0 or an entry's place + 1. */
struct lookup {
	uint32_t *slots;
	size_t mask;
};

struct list {
	uint32_t *at;
	uint32_t count;
	uint32_t hash;
};

/* Distinct lists of numbers.  Their contents lie in blocks, and never move. */
struct lists {
	CFI_VECTOR(struct list) all;
	struct lookup lookup;
	CFI_VECTOR(uint32_t *) blocks;
	uint32_t *spare;
	uint32_t nspare;
};
#define BLOCK_NUMBERS 16384
#define RECENT_SETS   4

/* A question is one of these, followed by its operands. */
enum question {
	ASK_UNION,
	ASK_DIFFERENCE,
	ASK_BASE,
	ASK_SUSPECTS,
	ASK_PARTS
};

struct token_sets {
	struct lists sets; /* each sorted */
	struct lists questions;
	numbers_t answers;
	numbers_t found, merged; /* scratch */
};

static inline uint64_t
mix(uint64_t value)
{
	value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
	return (value ^ (value >> 29));
}

static inline void
lookup_insert(struct lookup *lookup, uint64_t hash, uint32_t place)
{
	while (lookup->slots[hash & lookup->mask] != 0)
		hash++;
	lookup->slots[hash & lookup->mask] = place + 1;
}

/* The place in the slot that hash selects, or NONE. */
static inline uint32_t
lookup_at(const struct lookup *lookup, uint64_t hash)
{
	return (
	    lookup->mask == 0 ? NONE : lookup->slots[hash & lookup->mask] - 1);
}

/* Make room for one more place.  Returns the first that needs inserting. */
static inline uint32_t
lookup_grow(struct lookup *lookup, uint32_t place)
{
	if (2 * ((size_t)place + 1) <= lookup->mask)
		return (place);
	cfi_flow_free(lookup->slots);
	lookup->mask = lookup->mask * 4 + 3;
	lookup->slots = cfi_flow_alloc((lookup->mask + 1) * sizeof(uint32_t));
	return (0);
}

static inline uint32_t *
lists_reserve(struct lists *lists, uint32_t count)
{
	if (lists->spare == NULL || count > lists->nspare) {
		bool alone = count > BLOCK_NUMBERS / 8;
		uint32_t *block = cfi_flow_alloc(
		    (alone ? count : BLOCK_NUMBERS) * sizeof(*block));

		CFI_VECTOR_PUSH(&lists->blocks, block);
		if (alone)
			return (block);
		lists->spare = block;
		lists->nspare = BLOCK_NUMBERS;
	}
	lists->spare += count;
	lists->nspare -= count;
	return (lists->spare - count);
}

/* A list's number.  They count from 0, in order of first appearance. */
static inline uint32_t
lists_number(struct lists *lists, const uint32_t *at, uint32_t count)
{
	struct list list = { .count = count };
	uint64_t hash = count;
	uint32_t n;

	for (uint32_t i = 0; i < count; i++)
		hash = (hash + at[i]) * 0x9e3779b97f4a7c15;
	list.hash = hash = mix(hash);
	for (; (n = lookup_at(&lists->lookup, hash)) != NONE; hash++) {
		const struct list *old = &lists->all.at[n];

		if (old->hash == list.hash && old->count == count &&
		    (count == 0 ||
			__builtin_memcmp(old->at, at, count * sizeof(*at)) ==
			    0))
			return (n);
	}
	list.at = lists_reserve(lists, count);
	for (uint32_t i = 0; i < count; i++)
		list.at[i] = at[i];
	n = lists->all.count;
	CFI_VECTOR_PUSH(&lists->all, list);
	for (uint32_t i = lookup_grow(&lists->lookup, n); i <= n; i++)
		lookup_insert(&lists->lookup, lists->all.at[i].hash, i);
	return (n);
}

static inline void
lists_free(struct lists *lists)
{
	for (uint32_t i = 0; i < lists->blocks.count; i++)
		cfi_flow_free(lists->blocks.at[i]);
	cfi_flow_free(lists->blocks.at);
	cfi_flow_free(lists->all.at);
	cfi_flow_free(lists->lookup.slots);
}

/*
 * Returns where the answer is kept, until the next question.  If *first, it is
 * for the caller to fill in.
 */
static inline uint32_t *
ask(struct token_sets *s, const uint32_t *question, uint32_t count, bool *first)
{
	uint32_t n = lists_number(&s->questions, question, count);

	*first = n == s->answers.count;
	if (*first)
		CFI_VECTOR_PUSH(&s->answers, NONE);
	return (&s->answers.at[n]);
}

/* Sort, and drop repeats.  Shell's method needs no stack. */
static inline void
sort_numbers(numbers_t *numbers)
{
	uint32_t *at = numbers->at, kept = 0;

	for (uint32_t gap = numbers->count; gap > 1;) {
		gap = gap / 3 | 1;
		for (uint32_t i = gap; i < numbers->count; i++) {
			uint32_t number = at[i], j = i;

			for (; j >= gap && at[j - gap] > number; j -= gap)
				at[j] = at[j - gap];
			at[j] = number;
		}
	}
	for (uint32_t i = 0; i < numbers->count; i++)
		if (kept == 0 || at[kept - 1] != at[i])
			at[kept++] = at[i];
	numbers->count = kept;
}

/* Search a sorted array from *from on, and leave that where the next starts. */
static inline bool
seek_token(const uint32_t *at, uint32_t count, uint32_t *from, uint32_t token)
{
	uint32_t low = *from, high = low;

	for (uint32_t step = 1; high < count && at[high] < token; step *= 2) {
		low = high + 1;
		high += step;
	}
	if (high > count)
		high = count;
	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (at[middle] < token)
			low = middle + 1;
		else
			high = middle;
	}
	*from = low;
	return (low < count && at[low] == token);
}

static inline struct list
tokens_of(const struct token_sets *s, uint32_t set)
{
	return (s->sets.all.at[set]);
}

static inline bool
tokens_within(const struct token_sets *s, uint32_t set, uint32_t other)
{
	struct list a = tokens_of(s, set), b = tokens_of(s, other);

	if (a.count >= b.count)
		return (set == other);
	for (uint32_t i = 0, from = 0; i < a.count; i++)
		if (!seek_token(b.at, b.count, &from, a.at[i]))
			return (false);
	return (true);
}

/* Append to found what is in a but not in b. */
static inline void
find_missing(struct token_sets *s, struct list a, struct list b)
{
	for (uint32_t i = 0, from = 0; i < a.count; i++)
		if (!seek_token(b.at, b.count, &from, a.at[i]))
			CFI_VECTOR_PUSH(&s->found, a.at[i]);
}

static inline uint32_t
tokens_without(struct token_sets *s, uint32_t set, uint32_t other)
{
	uint32_t question[] = { ASK_DIFFERENCE, set, other }, *answer;
	bool first;

	if (other == EMPTY)
		return (set);
	answer = ask(s, question, 3, &first);
	if (first) {
		s->found.count = 0;
		find_missing(s, tokens_of(s, set), tokens_of(s, other));
		*answer = lists_number(&s->sets, s->found.at, s->found.count);
	}
	return (*answer);
}

/* The largest set is only searched, unless the others add to it. */
static inline uint32_t
merge_sets(struct token_sets *s, const uint32_t *sets, uint32_t count)
{
	uint32_t largest = EMPTY;
	struct list most;

	for (uint32_t i = 0; i < count; i++)
		if (tokens_of(s, sets[i]).count > tokens_of(s, largest).count)
			largest = sets[i];
	most = tokens_of(s, largest);
	s->found.count = 0;
	for (uint32_t i = 0; i < count; i++)
		if (sets[i] != largest)
			find_missing(s, tokens_of(s, sets[i]), most);
	if (s->found.count == 0)
		return (largest);
	sort_numbers(&s->found);

	count = most.count + s->found.count;
	CFI_VECTOR_RESERVE(&s->merged, count);
	for (uint32_t i = 0, j = 0; i + j < count;) {
		uint32_t *next = &s->merged.at[i + j];

		if (j == s->found.count ||
		    (i < most.count && most.at[i] < s->found.at[j]))
			*next = most.at[i++];
		else
			*next = s->found.at[j++];
	}
	return (lists_number(&s->sets, s->merged.at, count));
}

/* List a set for a union.  Most come again and again, and need no sorting. */
static inline void
tokens_gather(numbers_t *sets, uint32_t set)
{
	uint32_t i = sets->count > RECENT_SETS ? sets->count - RECENT_SETS : 0;

	while (i < sets->count && sets->at[i] != set)
		i++;
	if (i == sets->count && set != EMPTY)
		CFI_VECTOR_PUSH(sets, set);
}

/* The union of some sets, whose list this uses up. */
static inline uint32_t
tokens_unite(struct token_sets *s, numbers_t *sets)
{
	uint32_t *answer;
	bool first;

	if (sets->count <= 1)
		return (sets->count == 0 ? EMPTY : sets->at[0]);

	/* EMPTY sorts first, and leaves a place for the question's kind. */
	CFI_VECTOR_PUSH(sets, EMPTY);
	sort_numbers(sets);
	if (sets->count <= 2)
		return (sets->at[sets->count - 1]);
	sets->at[0] = ASK_UNION;
	answer = ask(s, sets->at, sets->count, &first);
	if (first)
		*answer = merge_sets(s, sets->at + 1, sets->count - 1);
	return (*answer);
}

static inline void
token_sets_init(struct token_sets *s)
{
	(void)lists_number(&s->sets, NULL, 0); /* EMPTY */
}

static inline void
token_sets_free(struct token_sets *s)
{
	lists_free(&s->sets);
	lists_free(&s->questions);
	cfi_flow_free(s->answers.at);
	cfi_flow_free(s->found.at);
	cfi_flow_free(s->merged.at);
}

#endif /* !_SECURITY_CFI_CFI_TOKENS_H_ */
