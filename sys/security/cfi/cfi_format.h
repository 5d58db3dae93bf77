/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What cfi-tables puts in a kernel, a module or a hosted program, and the
 * kernel, verify and report read.  All of it is read-only once loaded.
 *
 * A guarded site leaves its pointer in %r10 and calls its set's thunk:
 *
 *	thunk:	[ compare %r10 with a member; je member ] ...
 *		movl	-4(%r10), %r11d		the target's index
 *		andl	cs_mask(%rip), %r11d
 *		addq	cs_table(%rip), %r11
 *		cmpq	(%r11), %r10
 *		jne	miss
 *		jmp	*%r10
 *	miss:	leaq	set(%rip), %r11
 *		jmp	__cfi_miss
 *
 * A thunk that compares with every member has no table lookup before its miss.
 * __cfi_miss searches the whole table, so an index is only a hint: a wrong one
 * costs time, and can never admit a pointer that the table lacks.
 */

#ifndef _SECURITY_CFI_CFI_FORMAT_H_
#define _SECURITY_CFI_CFI_FORMAT_H_

/* Changes whenever a structure here, or the meaning of a fact, does. */
#define CFI_FORMAT_VERSION 3

/* A section that holds one pointer, to the binary's struct cfi_image. */
#define CFI_IMAGE_SET	  "cfi_image"
#define CFI_IMAGE_SECTION "set_" CFI_IMAGE_SET

/*
 * A compiled function that may be a target follows CFI_PREFIX_SIZE bytes which
 * end in an eight-byte NOP.  That NOP's last four bytes are the index: a byte
 * offset into every table that holds the function, before masking.
 */
#define CFI_PREFIX_SIZE	 16
#define CFI_INDEX_OFFSET (-4)
#define CFI_PREFIX_NOP	 0x00841f0f

/*
 * DTrace sets probes in any function that has the one-byte form of this.  Its
 * handler's own calls and returns would then hit those in a guard, for ever.
 */
#define CFI_PUSH_RBP .byte 0xff, 0xf5

/* Offsets for assembly. */
#define CFI_SET_TABLE  0
#define CFI_SET_MASK   8
#define CFI_SET_FLAGS  12
#define CFI_TABLE_MASK (-8)

/*
 * A set that also admits code without facts: in a hosted program, that of other
 * shared objects; in the kernel, the pool that cfi_door.h describes.
 */
#define CFI_SET_FOREIGN 0x1

/* A set whose table the loader leaves to a gate.  Never set by the link. */
#define CFI_SET_GATED 0x2

#ifndef __ASSEMBLER__

#include <sys/types.h>
#ifndef _KERNEL
#include <stdint.h>
#endif

/*
 * The flow graph.  A node is a place that can hold a pointer; its id is a hash
 * of a stable name, so separately built binaries agree on it.  A token is a
 * value that flows, and is itself a node: a function, or something's address.
 */
enum cfi_fact_kind {
	CFI_FACT_TOKEN, /* dst holds the token src */
	CFI_FACT_COPY,	/* dst holds what src holds */
	CFI_FACT_LOAD,	/* dst holds what part key of each token in src holds */
	CFI_FACT_STORE, /* part key of each token in dst holds what src holds */
};

/* The low bits of a token's id are its class. */
#define CFI_CLASS_BITS	 2
#define CFI_CLASS_OF(id) ((unsigned)(id) & ((1u << CFI_CLASS_BITS) - 1))
enum cfi_class {
	CFI_CLASS_CELL,	  /* the address of a plain word; any other node */
	CFI_CLASS_CODE,	  /* a function */
	CFI_CLASS_SLOT,	  /* the address of a function pointer */
	CFI_CLASS_OBJECT, /* the address of a struct with function pointers */
};

/* Only the address of a word has a part 0. */
#define CFI_CLASS_IS_WORD(class) \
	((class) == CFI_CLASS_CELL || (class) == CFI_CLASS_SLOT)

struct cfi_fact {
	uint64_t cf_dst;
	uint64_t cf_src;
	uint32_t cf_key;
	uint16_t cf_kind;
	uint16_t cf_pass; /* bit n set: tokens of class n pass */
};

/* A fact in a solved graph, kept with the node whose tokens trigger it. */
struct cfi_edge {
	uint32_t ce_other;
	uint32_t ce_key;
	uint16_t ce_kind;
	uint16_t ce_pass;
};

/*
 * A solved graph.  Node n holds the set at cg_tokens[cg_held[n]], which others
 * may share, and owns the edges from cg_edge_start[n] up to the next node's.
 */
struct cfi_graph {
	const uint64_t *cg_ids; /* sorted; a node's number is its position */
	const uint32_t *cg_held;
	const uint32_t *cg_tokens; /* sets: a count, then sorted node numbers */
	const uint32_t *cg_edge_start;
	const struct cfi_edge *cg_edges;
	uint64_t cg_nodes;
};

/* A function whose address this binary takes, wherever it is defined. */
struct cfi_target {
	uint64_t ct_id;
	uintptr_t ct_address;
};

/*
 * The targets of the sites that call through one node with one C type.  The
 * table has a power of two of slots, each an address or 0; the word before it
 * repeats its mask, so that a search need not read two words that change.
 * Sets of an image with equal members may share a table.
 */
struct cfi_set {
	const uintptr_t *cs_table;
	uint32_t cs_mask; /* (slots - 1) * 8 */
	uint32_t cs_flags;
	uint64_t cs_node;
	const char *cs_name;
	uintptr_t cs_thunk;
	uint32_t cs_type;	  /* clang's kCFI hash of the call's C type */
	uint32_t cs_type_targets; /* this image's targets of that type */
};

/* An indirect transfer that cannot be guarded, within the named symbol. */
struct cfi_exception {
	const char *cx_symbol;
	const char *cx_reason;
};

enum cfi_image_kind {
	CFI_IMAGE_PROGRAM,
	CFI_IMAGE_KERNEL, /* has ci_graph; ci_facts are for cfi_door.h */
	CFI_IMAGE_MODULE, /* has ci_facts; the loader gives its sets tables */
};

/* With "cfi-tables --unguarded", all that follows ci_kernel is zero. */
struct cfi_image {
	uint32_t ci_version;
	uint32_t ci_kind;
	uint64_t ci_kernel; /* identifies the kernel build; 0 in a program */
	const struct cfi_set *ci_sets; /* sorted by cs_node */
	uint64_t ci_nsets;
	const struct cfi_target *ci_targets; /* sorted by ct_id */
	uint64_t ci_ntargets;
	const struct cfi_fact *ci_facts;
	uint64_t ci_nfacts;
	const struct cfi_exception *ci_exceptions;
	uint64_t ci_nexceptions;
	struct cfi_graph ci_graph;
	const struct cfi_returns *ci_returns; /* NULL if they go unchecked */
};

#endif /* !__ASSEMBLER__ */
#endif /* !_SECURITY_CFI_CFI_FORMAT_H_ */
