/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What cfi-tables puts in a movable module, and the kernel reads.
 *
 * The module is an ordinary relocatable object.  Its movable part is four
 * adjacent runs of whole pages, which refer to each other by relative address
 * and to everything else through the fixed GOT:
 *
 *	text | switch tables | fixed GOT | local GOT
 *
 * The stock linker relocates them where it loads the module, and maps them
 * read-only and not executable.  They run only from further mappings of the
 * same pages, each with a local GOT of its own.  Such a mapping occupies a
 *slot, and is known by its displacement from the linker's.
 *
 * A function's name and address belong to its wrapper, in the fixed part:
 *
 *	f:		slot = rerand_enter(image)
 *			call f.enter, with f's arguments, and slot in %r10
 *			rerand_leave(image, slot)
 *	f.enter:	jump to f.movable + ri_displacement[slot]
 */

#ifndef _SECURITY_RERAND_RERAND_FORMAT_H_
#define _SECURITY_RERAND_RERAND_FORMAT_H_

#include <sys/types.h>
#ifndef _KERNEL
#include <stdint.h>
#endif

/* Changes whenever the image or the wrappers' protocol does. */
#define RERAND_FORMAT_VERSION 1

/* The most mappings that a module has at once; a power of two. */
#define RERAND_SLOTS	 128
#define RERAND_PAGE_SIZE 4096

#define RERAND_TEXT_SECTION	 ".rerand.text"
#define RERAND_JUMPS_SECTION	 ".rerand.jumps"
#define RERAND_FIXED_GOT_SECTION ".rerand.got"
#define RERAND_LOCAL_GOT_SECTION ".rerand.lgot"
#define RERAND_ENTER_SECTION	 ".rerand.enter"
#define RERAND_BODY_SUFFIX	 ".movable"

/* A read-only page that starts with the module's struct rerand_image. */
#define RERAND_IMAGE_SET     "rerand_image"
#define RERAND_IMAGE_SECTION "set_" RERAND_IMAGE_SET
#define RERAND_IMAGE_SYMBOL  "__rerand_image"

enum rerand_part {
	RERAND_TEXT,
	RERAND_JUMPS,
	RERAND_FIXED_GOT,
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
	uintptr_t ri_displacement[RERAND_SLOTS];
	struct rerand_refs *ri_refs;

	uint32_t ri_version;
	uint32_t ri_nlocal; /* entries in the local GOT */
	struct rerand_extent ri_parts[RERAND_PARTS];
};

#endif /* !_SECURITY_RERAND_RERAND_FORMAT_H_ */
