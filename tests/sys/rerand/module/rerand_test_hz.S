/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Assembly that is written as if the kernel were within 2 GB.
 */

#include <machine/asmacros.h>

ENTRY(rerand_test_hz)
	movl	hz(%rip), %eax
	ret
END(rerand_test_hz)
