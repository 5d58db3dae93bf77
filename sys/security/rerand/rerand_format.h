/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What cfi-tables puts in a module for "options RERAND", and the kernel reads.
 *
 * The module is an ordinary relocatable object.  Its fixed part reaches the
 * kernel, other modules, and its own VNET and DPCPU variables through a GOT of
 * its own, and so may be loaded anywhere.  A pinned module has no other part.
 *
 * The movable part is five adjacent runs of whole pages, which refer to each
 * other by relative address and to everything else through the fixed GOT:
 *
 *	text | constants | fixed GOT | variables | local GOT
 *
 * The stock linker relocates them where it loads the module, and they stay
 * there read-only and not executable.  They are used only through further
 * mappings of the same pages, in which the variables are writable.  Each has a
 * local GOT of its own, which holds no address and which the kernel fills.
 * Such a mapping occupies a slot, and is known by its displacement from the
 * linker's.
 *
 * A function's name and address belong to its wrapper f, in the fixed part,
 * which calls the body f.movable in the current mapping; see docs/wrappers.md.
 */

#ifndef _SECURITY_RERAND_RERAND_FORMAT_H_
#define _SECURITY_RERAND_RERAND_FORMAT_H_

#include <sys/types.h>
#ifndef _KERNEL
#include <stdint.h>
#endif

/* Changes whenever the image or the wrappers' protocol does. */
#define RERAND_FORMAT_VERSION 3

#define RERAND_PAGE_SIZE 4096

/* A module's slots come in banks.  Both numbers are powers of two. */
#define RERAND_SLOTS	128
#define RERAND_BANKS	128
#define RERAND_MAPPINGS (RERAND_BANKS * RERAND_SLOTS)

/*
 * These bits of a counter's offset from %gs are the offset of its slot's
 * displacement in the table, which has a page for each bank.
 */
#define RERAND_TABLE_MASK \
	((RERAND_BANKS - 1) * RERAND_PAGE_SIZE + (RERAND_SLOTS - 1) * 8)

#define RERAND_TEXT_SECTION	 ".rerand.text"
#define RERAND_RODATA_SECTION	 ".rerand.rodata"
#define RERAND_FIXED_GOT_SECTION ".rerand.got"
#define RERAND_DATA_SECTION	 ".rerand.data"
#define RERAND_LOCAL_GOT_SECTION ".rerand.lgot"
#define RERAND_ENTER_SECTION	 ".rerand.enter"
#define RERAND_PLT_SECTION	 ".rerand.plt" /* the fixed part's */
#define RERAND_BODY_SUFFIX	 ".movable"

/*
 * The fixed part's own GOT.  Only a module that has this section may be loaded
 * more than 2 GB from the kernel; one that links a vendor's object has none.
 */
#define RERAND_ANYWHERE_SET	"rerand_anywhere"
#define RERAND_ANYWHERE_SECTION "set_" RERAND_ANYWHERE_SET

/* In place of an image: why the module cannot move, as a string. */
#define RERAND_PINNED_SET     "rerand_pinned"
#define RERAND_PINNED_SECTION "set_" RERAND_PINNED_SET
#define RERAND_PINNED_SIZE    128 /* at most, with the NUL */

/* A read-only page that starts with the module's struct rerand_image. */
#define RERAND_IMAGE_SET     "rerand_image"
#define RERAND_IMAGE_SECTION "set_" RERAND_IMAGE_SET
#define RERAND_IMAGE_SYMBOL  "__rerand_image"

/* The first word of the local GOT, with which return addresses are xored. */
#define RERAND_KEY_SYMBOL "__rerand_key"

/*
 * Where wrappers find the head of a CPU's list of stacks.  The kernel does not
 * compile if this is wrong.  compat.h has their offsets into a thread.
 */
#define RERAND_PC_STACK 4088

/* One CPU's counts of the calls in a bank, aligned to the size of one array. */
struct rerand_counts {
	uint64_t rn_entered[RERAND_SLOTS];
	uint64_t rn_left[RERAND_SLOTS];
};

enum rerand_part {
	RERAND_TEXT,
	RERAND_RODATA,
	RERAND_FIXED_GOT,
	RERAND_DATA,
	RERAND_LOCAL_GOT,
	RERAND_PARTS
};

struct rerand_extent {
	uintptr_t re_start;
	uint64_t re_size; /* whole pages */
};

struct rerand_refs;

struct rerand_image {
	/* Set by the kernel.  A free slot has 0, which leads to a fault. */
	uintptr_t ri_displacement[RERAND_SLOTS]; /* of the first bank */
	uintptr_t ri_counter;	/* the current slot's rn_entered, from %gs */
	uint64_t ri_stack_size; /* 0 while calls stay on their own stacks */
	uint64_t ri_stack_top;	/* from a borrowed stack's base to its %rsp */
	struct rerand_refs *ri_refs;

	uint32_t ri_version;
	uint32_t ri_keyed; /* whether the text uses the key */
	struct rerand_extent ri_parts[RERAND_PARTS];

	/* Set by the kernel.  A bank's page is read-only, or else unmapped. */
	uintptr_t ri_table;
};

#endif /* !_SECURITY_RERAND_RERAND_FORMAT_H_ */
