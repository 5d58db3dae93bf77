/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What security.kaiser.audit.PID returns, and how the rest of the kernel shows
 * a page to user mode's tables; see kaiser(4).
 */

#ifndef _SECURITY_KAISER_KAISER_H_
#define _SECURITY_KAISER_KAISER_H_

#include <sys/types.h>

enum kaiser_reason {
	KAISER_UNEXPECTED,
	KAISER_NOT_ISOLATED, /* the whole kernel half, in one record */
	KAISER_TEXT,
	KAISER_IDT,
	KAISER_GDT,
	KAISER_LDT,
	KAISER_PCPU,
	KAISER_STACKS,
	KAISER_PORTS,
	KAISER_REASONS
};

#define KAISER_WRITE   0x1
#define KAISER_EXECUTE 0x2
#define KAISER_GLOBAL  0x4
#define KAISER_USER    0x8

/* One for each page, in the order of their addresses. */
struct kaiser_page {
	uint64_t kp_address;
	uint64_t kp_physical;
	uint64_t kp_size;
	uint32_t kp_flags;
	uint32_t kp_reason;
};

#ifdef _KERNEL

/* Settled before the first ifunc, and read-only. */
extern const volatile bool kaiser_enabled;

/*
 * Maps these pages of the kernel map in user mode's tables too, for good.  The
 * flags must give the rights that they have there.  This may sleep.
 */
void kaiser_share(vm_offset_t start, vm_offset_t end, u_int flags,
    enum kaiser_reason reason);

#endif /* _KERNEL */
#endif /* !_SECURITY_KAISER_KAISER_H_ */
