/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Linked into profile.ko: gives its probes an arg0 that has a symbol.
 */

#include "../rerand.h"

typedef void probe_t(uint32_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
    uintptr_t);
probe_t dtrace_probe, rerand_profile_probe;

void
rerand_profile_probe(uint32_t id, uintptr_t pc, uintptr_t user_pc,
    uintptr_t late, uintptr_t arg3, uintptr_t arg4)
{
	dtrace_probe(id, rerand_fixed_address(pc), user_pc, late, arg3, arg4);
}
