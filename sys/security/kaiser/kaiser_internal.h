/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Shared by the parts of "options KAISER".
 */

#ifndef _SECURITY_KAISER_KAISER_INTERNAL_H_
#define _SECURITY_KAISER_KAISER_INTERNAL_H_

/* FreeBSD's, for assembly.  kaiser_cpu.c asserts it. */
#define KAISER_PC_SCRATCH_RSP 0x1c0

#ifndef __ASSEMBLER__

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/lock.h>
#include <sys/mutex.h>
#include <sys/pcpu.h>
#include <sys/sysctl.h>

#include <security/compat.h>
#include <security/kaiser/kaiser.h>

SYSCTL_DECL(_security_kaiser);

/* ldscript.kaiser: whole pages, with all that runs on user mode's tables. */
extern const char kaiser_text[], kaiser_etext[];

/* kaiser_map.c.  While the lock is held, no page leaves those tables. */
extern struct mtx kaiser_lock;

void kaiser_map_init(void);

/* Shows user mode's tables, at start, what the kernel has at backing. */
void kaiser_map(vm_offset_t start, vm_offset_t backing, vm_size_t size,
    u_int flags, enum kaiser_reason reason);

/* Undoes the mappings that start in this range. */
void kaiser_unmap(vm_offset_t start, vm_offset_t end);

enum kaiser_reason kaiser_reason_for(const struct kaiser_page *page);

/* kaiser_cpu.c: this CPU's stand-in, or before there is one, its pcpu. */
static __always_inline struct pcpu *
kaiser_standin(void)
{
	return ((struct pcpu *)(PCPU_GET(pti_rsp0) -
	    offsetof(struct pcpu, pc_pti_rsp0)));
}

/* kaiser_support.S: runs invlpg on user mode's tables, at least once. */
void kaiser_invalidate(uint64_t ucr3, uint64_t kcr3, vm_offset_t start,
    vm_offset_t end);

#endif /* !__ASSEMBLER__ */
#endif /* !_SECURITY_KAISER_KAISER_INTERNAL_H_ */
