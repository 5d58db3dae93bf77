/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * How the supported releases of FreeBSD differ, for C and for contracts.  Our
 * code is written for the newest, and no other file tests __FreeBSD_version.
 * compat.c has the code that an older release needs.
 */

#ifndef _SECURITY_COMPAT_H_
#define _SECURITY_COMPAT_H_

/*
 * The offsets of td_kstack and md_stack_base, which cfi-tables puts in
 * wrappers.  The kernel does not compile if one is wrong.
 */
#define COMPAT_TD_KSTACK(major)	    ((major) == 14 ? 1216 : 1264)
#define COMPAT_TD_STACK_BASE(major) ((major) == 14 ? 1632 : 1680)

#ifdef _KERNEL
#include <sys/param.h>
#include <sys/systm.h>

#define COMPAT_MAJOR (__FreeBSD_version / 100000)

#if __FreeBSD_version / 1000 == 1500

#define COMPAT_HAS_EARLY_FAULTS 1 /* wrmsr_early_safe() and its handler */
#define COMPAT_HAS_EARLY_LA57	1 /* the paging mode is settled from boot */
#define COMPAT_HAS_KVA_LAYOUT	1 /* and kernel_maps walks by address */
#define COMPAT_HAS_THREAD_SPARE 1 /* a word that no new thread inherits */
#define COMPAT_HAS_TRACEPOINTS	1 /* SDT probes patch the text */
#define COMPAT_HAS_WIRED_STACKS 1 /* none is ever swapped out */

#define COMPAT_THREAD_SPARE(td) ((td)->td_pad1)

/* The arguments by which sysctl(9) looks a name up. */
#define COMPAT_OID_NAME(name, length) name, length

/* What kernacc() returns, and what a live dump is written to. */
typedef bool compat_kernacc_t;
typedef struct vnode *compat_dump_file_t;

/* For contracts: a const that is new, and the result of virtio's predicates. */
#define COMPAT_CONST const
typedef bool compat_virtio_bool_t;

/* Whether a resource knows its own type, whatever a driver claims. */
#define COMPAT_HAS_RESOURCE_TYPES	 1
#define COMPAT_RESOURCE_TYPE(r, claimed) rman_get_type(r)

/* The connection in a cc_var, and what congestion control is told. */
#define COMPAT_CC_TP	 tp
#define COMPAT_CC_ACK	 ccsignal_t
#define COMPAT_CC_SIGNAL ccsignal_t

/* The state of a lookup that namei() leaves to NDINIT() to clear. */
#define COMPAT_NAMEI_IS_FRESH(nd)                                         \
	((nd)->ni_rbeneath_dpp == NULL && (nd)->ni_nctrack_mnt == NULL && \
	    TAILQ_EMPTY(&(nd)->ni_cap_tracker))

#elif __FreeBSD_version / 1000 == 1402

#define COMPAT_HAS_EARLY_FAULTS 0
#define COMPAT_HAS_EARLY_LA57	0
#define COMPAT_HAS_KVA_LAYOUT	0
#define COMPAT_HAS_THREAD_SPARE 0
#define COMPAT_HAS_TRACEPOINTS	0
#define COMPAT_HAS_WIRED_STACKS 0

#define COMPAT_THREAD_SPARE(td) ((td)->td_md.md_pcb.pcb_pad[0])

#define COMPAT_OID_NAME(name, length) name

typedef int compat_kernacc_t;
typedef int compat_dump_file_t;
#define livedump_start_vnode	      livedump_start

#define COMPAT_CONST
typedef int compat_virtio_bool_t;

#define COMPAT_HAS_RESOURCE_TYPES	 0
#define COMPAT_RESOURCE_TYPE(r, claimed) (claimed)

#define COMPAT_CC_TP		  ccvc.tcp
#define COMPAT_CC_ACK		  uint16_t
#define COMPAT_CC_SIGNAL	  uint32_t

/* namei() clears its own state, and NDINIT() adds no flag. */
#define COMPAT_NAMEI_IS_FRESH(nd) true
#define NAMEILOOKUP		  0

/* The fields that we use.  FreeBSD itself has them as constants. */
extern struct compat_kva_layout {
	vm_offset_t rec_pt, lm_low, lm_high, kmsan_origin_low, km_low;
} kva_layout;

/* This one lacks "inline", so a header's function would count as unused. */
#undef __always_inline
#define __always_inline		__attribute__((__always_inline__, __unused__))

/* No allocation is marked as permanent. */
#define M_NEVERFREED		0

/* Of a number above 0. */
#define rounddown_pow_of_two(n) ((__typeof(n))1 << (flsl(n) - 1))
#define roundup_pow_of_two(n)	((__typeof(n))1 << flsl((n) - 1))

/* These would not load through a pointer to const. */
#undef __atomic_load_long_relaxed
#undef __atomic_load_64_relaxed
#define __atomic_load_long_relaxed(p) (*(const volatile u_long *)(p))
#define __atomic_load_64_relaxed(p)   (*(const volatile uint64_t *)(p))
#ifndef atomic_load_acq_int
#define atomic_load_acq_int(p) atomic_load_acq_int(__DEQUALIFY(u_int *, p))
#endif

/* For the tests.  Only hwpmc(4) has a hook for NMIs. */
struct trapframe;
extern int (*pmc_intr)(struct trapframe *);
#define nmi_register_handler(handler) (pmc_intr = (handler))
#define nmi_remove_handler(handler)   (pmc_intr = NULL)

static inline u_short
rcs(void)
{
	u_short selector;

	__asm__ __volatile__("movw %%cs, %0" : "=r"(selector));
	return (selector);
}

#else
#error "adelie: these are not the headers of FreeBSD 14.2 or 15.0"
#endif

#elif defined(__FreeBSD__)
#include <sys/param.h>

/* The header that numbers a bhyve guest's memory segments. */
#if __FreeBSD_version >= 1500000
#define COMPAT_VMM_SEGMENTS_H <dev/vmm/vmm_mem.h>
#else
#define COMPAT_VMM_SEGMENTS_H <vmmapi.h>
#endif
#endif /* _KERNEL */

#endif /* !_SECURITY_COMPAT_H_ */
