/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * SDT tracepoints in modules outside the kernel map, which FreeBSD takes for
 * corrupt.  A tracepoint is a relative jump in pages that every mapping shares,
 * so it follows a move by itself.
 */

#include <sys/param.h>
#include <sys/systm.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <security/cfi/cfi.h>
#include <security/compat.h>
#include <security/rerand/rerand_internal.h>

#if COMPAT_HAS_TRACEPOINTS
/* Where a module might have been, with room on both sides. */
#define ORDINARY_ADDRESS (KERNSTART + (1UL << 30))

typedef bool valid_t(uintptr_t, uintptr_t);
valid_t rerand_sdt_valid, rerand_sdt_valid_real;
typedef void restore_t(uintptr_t);
restore_t rerand_sdt_restore, rerand_sdt_restore_real;

bool
rerand_sdt_valid(uintptr_t point, uintptr_t target)
{
	if (!rerand_space_contains(point))
		return (rerand_sdt_valid_real(point, target));
	return (rerand_sdt_valid_real(ORDINARY_ADDRESS,
	    ORDINARY_ADDRESS + (target - point)));
}

void
rerand_sdt_restore(uintptr_t point)
{
	static const u_char nops[] = { 0x90, 0x90, 0x90, 0x90, 0x90 };

	if (rerand_space_contains(point))
		cfi_write((const void *)point, nops, sizeof(nops));
	else
		rerand_sdt_restore_real(point);
}
#endif
