/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Growing arrays for freestanding code, on the flow solver's allocator.
 */

#ifndef _SECURITY_CFI_CFI_VECTOR_H_
#define _SECURITY_CFI_CFI_VECTOR_H_

#include "cfi_flow.h"

/* All zeroes is an empty vector.  Growth moves the elements. */
#define CFI_VECTOR(type)           \
	struct {                   \
		type *at;          \
		uint32_t count;    \
		uint32_t capacity; \
	}

#define CFI_VECTOR_RESERVE(v, total)                                       \
	do {                                                               \
		if ((total) > (v)->capacity)                               \
			(v)->at = cfi_vector_grow((v)->at, &(v)->capacity, \
			    (total), sizeof(*(v)->at));                    \
	} while (0)

#define CFI_VECTOR_PUSH(v, element)                    \
	do {                                           \
		CFI_VECTOR_RESERVE(v, (v)->count + 1); \
		(v)->at[(v)->count] = (element);       \
		(v)->count++;                          \
	} while (0)

static __attribute__((noinline, unused)) void *
cfi_vector_grow(void *old, uint32_t *capacity, uint32_t total, size_t size)
{
	uint32_t had = *capacity;
	void *grown;

	*capacity = total > 2 * had ? total : 2 * had;
	grown = cfi_flow_alloc(*capacity * size);
	if (had != 0) {
		__builtin_memcpy(grown, old, had * size);
		cfi_flow_free(old);
	}
	return (grown);
}

#endif /* !_SECURITY_CFI_CFI_VECTOR_H_ */
