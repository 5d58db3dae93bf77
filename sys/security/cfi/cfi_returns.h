/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The policy for returns.  A call is followed by a marker, which holds the
 * label of what it calls: a function's id, or a set's node.
 *
 *		call	callee
 *		movabsq	$label, %r11
 *
 * A return first looks at the marker that it is about to reach:
 *
 *		movq	(%rsp), %r11
 *		movabsq	$-likeliest, %r10	the link chooses; own at first
 *		addq	2(%r11), %r10
 *		jne	1f
 *		ret
 *	1:	movabsq	$-own, %r10
 *		call	__cfi_return_miss	searches the table of pairs
 *		ret
 *
 * A return takes its own label, and each that the table pairs with it: the sets
 * that hold its function, and the functions that jump or fall into it.  Labels
 * have 64 bits and appear in code nowhere but in markers, since a check holds
 * them negated.  Neither sequence holds an address, so both serve the kernel,
 * modules that move, and programs.
 *
 * Assembly may keep values in %r10, %r11 and the flags across a call.  There a
 * marker is jumped over, which puts its label at offset 4, and the check saves
 * what it uses.  tools/cfi-tables/rewrite/ReturnForms.cpp spells out each form.
 */

#ifndef _SECURITY_CFI_CFI_RETURNS_H_
#define _SECURITY_CFI_CFI_RETURNS_H_

#include "cfi_format.h"

/* The first two bytes of each kind of marker, and where its label lies. */
#define CFI_MARKER		 0xbb49
#define CFI_MARKER_LABEL	 2
#define CFI_SKIPPED_MARKER	 0x0aeb
#define CFI_SKIPPED_MARKER_LABEL 4

#define CFI_CALL_OPCODE 0xe8

/* Offsets for assembly. */
#define CFI_PAIR_SIZE  16
#define CFI_PAIR_SITE  8
#define CFI_PAIRS_MASK (-8)

#ifndef __ASSEMBLER__

#include "cfi_flow.h"

#ifndef _KERNEL
#include <stdbool.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A slot in a table of a power of two of them, searched onwards from the sum of
 * its two words.  The word before the table is its size in bytes less one slot.
 */
struct cfi_pair {
	uint64_t cp_check; /* a return's label, negated; 0 ends a search */
	uint64_t cp_site;  /* a marker's label */
};

/* A slot whose pair has gone.  A search goes on past it. */
#define CFI_PAIR_REMOVED 1

/*
 * What is called under the label cl_from may return from the code of cl_to: a
 * function, or else each function in that node.
 */
struct cfi_lead {
	uint64_t cl_from;
	uint64_t cl_to;
};

/*
 * Labels that no marker has, for a program's code without checks.  A return
 * that is paired with the first may go there just after a call, and with the
 * second anywhere, as a signal handler does.  The third is paired with each
 * marker whose callee may be such code, which may leave by a jump to ours.
 */
#define CFI_LABEL_CALLED_OUTSIDE 0x7f5c1a3e9d0b6421
#define CFI_LABEL_LENT_OUTSIDE	 0x3b9e64d0c2a7f815
#define CFI_LABEL_CALLS_OUTSIDE	 0x59d2e8b7403c1fa9

/* One bit of cr_checked covers this many bytes. */
#define CFI_CHECKED_GRANULE 16

struct cfi_returns {
	const struct cfi_pair *cr_pairs; /* NULL in a module */
	const struct cfi_lead *cr_leads;
	uint64_t cr_nleads;
	/* A program's: a bit for each granule from its ELF header on. */
	const uint8_t *cr_checked;
	uint64_t cr_granules;
};

/* The label of the marker at an address, if there is one there. */
static inline uint64_t
cfi_marker_label(uintptr_t address)
{
	uint64_t label;
	uint16_t kind;

	__builtin_memcpy(&kind, (const void *)address, sizeof(kind));
	address += kind == CFI_SKIPPED_MARKER ? CFI_SKIPPED_MARKER_LABEL :
						CFI_MARKER_LABEL;
	__builtin_memcpy(&label, (const void *)address, sizeof(label));
	return (label);
}

/* A direct call has five bytes, and an indirect one from two to seven. */
static inline bool
cfi_follows_call(uintptr_t address)
{
	const uint8_t *code = (const uint8_t *)address;

	for (int length = 2; length <= 7; length++)
		if (code[-length] == 0xff && (code[1 - length] & 0x38) == 0x10)
			return (true);
	return (code[-5] == CFI_CALL_OPCODE);
}

/* What the call before an address calls; 0 unless that is a direct call. */
static inline uintptr_t
cfi_direct_callee(uintptr_t address)
{
	int32_t distance;

	__builtin_memcpy(&distance, (const void *)(address - 4), 4);
	return (((const uint8_t *)address)[-5] == CFI_CALL_OPCODE ?
		address + distance :
		0);
}

static inline uint64_t
cfi_pairs_slots(const struct cfi_pair *table)
{
	return (table[-1].cp_site / sizeof(*table) + 1);
}

/* The slot that holds a pair, or else the empty one that ends its search. */
static inline const struct cfi_pair *
cfi_pairs_search(const struct cfi_pair *table, struct cfi_pair pair)
{
	for (uint64_t at = pair.cp_check + pair.cp_site;; at += sizeof(pair)) {
		const struct cfi_pair *slot = table +
		    (at & table[-1].cp_site) / sizeof(pair);

		if (slot->cp_check == 0 ||
		    (slot->cp_check == pair.cp_check &&
			slot->cp_site == pair.cp_site))
			return (slot);
	}
}

static inline bool
cfi_pairs_hold(const struct cfi_pair *table, uint64_t own, uint64_t site)
{
	struct cfi_pair pair = { -own, site };

	return (cfi_pairs_search(table, pair)->cp_check != 0);
}

/* What the pairs follow from. */
struct cfi_return_sources {
	const struct cfi_flow *flow;
	const struct cfi_lead *leads; /* sorted by cl_from */
	size_t nleads;
	const uint64_t *sets; /* their nodes */
	size_t nsets;
	/* A set's table leaves out a function whose address is not taken. */
	bool (*is_target)(void *arg, uint64_t id);
	void *arg;
};

/*
 * Returns a new table, at most half full.  Its memory starts one slot before
 * it, and comes from cfi_flow_alloc().
 */
struct cfi_pair *cfi_pairs_solve(const struct cfi_return_sources *sources);

/* A copy of a table's pairs in a new one, with the given number of slots. */
struct cfi_pair *cfi_pairs_copy(const struct cfi_pair *table, uint64_t slots);

/* Called by __cfi_return_miss.  If this returns, so does the checked code. */
void cfi_return_violation(uint64_t own, uintptr_t target, uintptr_t check);

#ifdef __cplusplus
}
#endif

#endif /* !__ASSEMBLER__ */
#endif /* !_SECURITY_CFI_CFI_RETURNS_H_ */
