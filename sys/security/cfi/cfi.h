/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What "options CFI_TABLES" offers to the rest of the kernel; see cfi(9).
 * CFI_SEALED, cfi_write() and cfi_protect() come with any protection.
 */

#ifndef _SECURITY_CFI_CFI_H_
#define _SECURITY_CFI_CFI_H_

#include <sys/types.h>

#include <vm/vm.h>

#include "cfi_format.h"

/*
 * Qualifies a variable of the kernel's that only cfi_write() can change.  It is
 * volatile so that the compiler does not take its first value for its only one.
 */
#define CFI_SEALED const volatile __section(".rodata.cfi_sealed")

extern const struct cfi_image *const cfi_kernel_image;

/* Store to read-only memory.  Other CPUs see each aligned word change whole. */
void cfi_write(const volatile void *dst, const void *src, size_t len);

/* Protect mapped, whole pages and their direct map aliases.  May sleep. */
int cfi_protect(vm_offset_t addr, vm_size_t size, vm_prot_t prot);

/*
 * For tests.  If the calling kernel thread's next violation is at a site of the
 * module that image describes, it ends the thread instead of the system.  The
 * stray call is not made.  NULL withdraws this.  One thread at a time.
 * A violation of privileged state counts wherever it is, and may end a process.
 */
void cfi_expect_violation(const struct cfi_image *image);

#endif /* !_SECURITY_CFI_CFI_H_ */
