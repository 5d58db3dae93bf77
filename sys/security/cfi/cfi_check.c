/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Checks a module's policy before the loader follows anything in it.  Whoever
 * may load a module is trusted; this guards against accidents.  Pointers come
 * from relocations, and so survive damage that counts and masks do not.
 * Freestanding.
 */

#ifdef _KERNEL
#include <sys/param.h>
#else
#include <stddef.h>
#endif

#include "cfi_check.h"
#include "cfi_returns.h"
#include "cfi_table.h"

struct extent {
	uintptr_t start;
	size_t size;
};

#define HOLDS(module, array, count) \
	holds(module, (uintptr_t)(array), count, sizeof(*(array)))

static bool
holds(struct extent module, uintptr_t array, size_t count, size_t size)
{
	size_t offset = array - module.start;

	return (count == 0 ||
	    (offset < module.size && count <= (module.size - offset) / size));
}

/* As linked, a module's table is empty; the loader gives it its members. */
static bool
set_is_sound(struct extent module, const struct cfi_set *set)
{
	const uintptr_t *table = set->cs_table;
	uint64_t bytes = (uint64_t)set->cs_mask + sizeof(*table);

	if ((set->cs_flags & CFI_SET_GATED) != 0 ||
	    (bytes & (bytes - 1)) != 0 || !HOLDS(module, set->cs_name, 1) ||
	    (uintptr_t)table % sizeof(*table) != 0 ||
	    !holds(module, (uintptr_t)table - sizeof(*table),
		1 + bytes / sizeof(*table), sizeof(*table)) ||
	    table[-1] != set->cs_mask)
		return (false);
	for (size_t slot = 0; slot < cfi_table_slots(table); slot++)
		if (table[slot] != 0)
			return (false);
	return (true);
}

/*
 * A target may be anywhere, and the loader reads before it.  So the count must
 * not take in the exceptions, which come next and have no addresses to give.
 */
static bool
targets_are_sound(struct extent module, const struct cfi_image *image)
{
	struct extent targets = { (uintptr_t)image->ci_targets,
		image->ci_ntargets * sizeof(*image->ci_targets) };

	return (HOLDS(module, image->ci_targets, image->ci_ntargets) &&
	    !holds(targets, (uintptr_t)image->ci_exceptions, 1, 1));
}

static bool
is_sound(struct extent module, const struct cfi_image *image)
{
	const struct cfi_returns *returns = image->ci_returns;

	if (image->ci_kind != CFI_IMAGE_MODULE ||
	    !HOLDS(module, image->ci_sets, image->ci_nsets) ||
	    !HOLDS(module, image->ci_facts, image->ci_nfacts) ||
	    !targets_are_sound(module, image))
		return (false);
	for (size_t i = 0; i < image->ci_nsets; i++)
		if (!set_is_sound(module, &image->ci_sets[i]))
			return (false);
	for (size_t i = 0; i < image->ci_nfacts; i++)
		if (image->ci_facts[i].cf_kind > CFI_FACT_STORE)
			return (false);
	return (returns == NULL ||
	    (HOLDS(module, returns, 1) &&
		HOLDS(module, returns->cr_leads, returns->cr_nleads)));
}

const char *
cfi_check_image(const struct cfi_image *image, uintptr_t start, size_t size,
    uint64_t kernel)
{
	static const char damaged[] = "its CFI policy is damaged";
	struct extent module = { start, size };

	if (!holds(module, (uintptr_t)image, 1, sizeof(image->ci_version)))
		return (damaged);
	if (image->ci_version != CFI_FORMAT_VERSION)
		return ("built by another version of cfi-tables");
	if (!HOLDS(module, image, 1) || !is_sound(module, image))
		return (damaged);
	if (image->ci_kernel != kernel)
		return ("built for another kernel");
	return (NULL);
}
