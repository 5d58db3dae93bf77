/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Checks a movable module's image against the memory that the linker gave the
 * module, from base for size bytes.  Freestanding.
 */

#ifndef _SECURITY_RERAND_RERAND_IMAGE_H_
#define _SECURITY_RERAND_RERAND_IMAGE_H_

#include <security/rerand/rerand_format.h>

static inline bool
rerand_is_whole_pages(struct rerand_extent part, uintptr_t base, size_t size)
{
	uintptr_t offset = part.re_start - base;

	return ((part.re_start | part.re_size) % RERAND_PAGE_SIZE == 0 &&
	    part.re_size != 0 && offset <= size &&
	    part.re_size <= size - offset);
}

/* Returns the size of the movable part, or 0 if it is not laid out as built. */
static inline size_t
rerand_movable_size(const struct rerand_image *image, uintptr_t base,
    size_t size)
{
	const struct rerand_extent *parts = image->ri_parts;
	size_t total = 0;

	for (int i = 0; i < RERAND_PARTS; i++) {
		if (parts[i].re_start != parts[0].re_start + total ||
		    !rerand_is_whole_pages(parts[i], base, size))
			return (0);
		total += parts[i].re_size;
	}
	return (total);
}

#endif /* !_SECURITY_RERAND_RERAND_IMAGE_H_ */
