/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Returns between a hardened program and code without checks: the C library's,
 * or any other that cfi-tables did not compile.  A function's result is still
 * in its registers here, so this is built to use none but the general ones.
 */

#include "runtime.h"
#include "security/cfi/cfi_returns.h"

#pragma GCC visibility push(hidden)
extern const struct cfi_returns cfi_returns;
extern const char __ehdr_start[];
#pragma GCC visibility pop

/* In an instruction, either would make a place that a return may reach. */
static const volatile uint64_t called_outside = CFI_LABEL_CALLED_OUTSIDE;
static const volatile uint64_t lent_outside = CFI_LABEL_LENT_OUTSIDE;

static bool
is_checked(uintptr_t address)
{
	uintptr_t granule = (address - (uintptr_t)__ehdr_start) /
	    CFI_CHECKED_GRANULE;

	return (granule < cfi_returns.cr_granules &&
	    (cfi_returns.cr_checked[granule / 8] >> granule % 8 & 1));
}

__attribute__((visibility("hidden"))) void
cfi_return_violation(uint64_t own, uintptr_t target, uintptr_t check)
{
	const struct cfi_pair *pairs = cfi_returns.cr_pairs;

	if (!is_checked(target) && cfi_pairs_hold(pairs, own, lent_outside))
		return;
	if (cfi_pairs_hold(pairs, own, called_outside) &&
	    (is_checked(target) ? cfi_pairs_hold(pairs, CFI_LABEL_CALLS_OUTSIDE,
				      cfi_marker_label(target)) :
				  cfi_follows_call(target)))
		return;
	cfi_stop_return(check, target);
}
