/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Shared by the parts of the kernel's run time.  Whatever lasts from one update
 * to the next is read-only; updates are serialised by the kernel linker's lock.
 */

#ifndef _SECURITY_CFI_CFI_INTERNAL_H_
#define _SECURITY_CFI_CFI_INTERNAL_H_

/* cfi_policy.c and cfi_set.c are also tested on the host. */
#ifdef _KERNEL
#include <sys/param.h>
#include <sys/systm.h>
#include <sys/sysctl.h>

#include "cfi.h"

SYSCTL_DECL(_security_cfi);

/* As cfi_protect(), for pages that are known to be mapped. */
void cfi_protect_mapped(vm_offset_t start, vm_offset_t end, vm_prot_t prot);
#endif

#include "cfi_vector.h"

/* cfi_memory.c: read-only memory, handed out zeroed and freed all at once. */
struct cfi_arena {
	const struct cfi_chunk *newest;
	size_t used;
};

const void *cfi_arena_alloc(const struct cfi_arena *arena, size_t size);
void cfi_arena_free(struct cfi_arena arena);

/* cfi_policy.c: the kernel, or an admitted module. */
struct cfi_binary {
	const struct cfi_binary *next;
	const struct cfi_image *image;
	uintptr_t start;
	size_t size;
	struct cfi_arena arena; /* holds this, and the tables of its sets */
};

void cfi_policy_init(uintptr_t start, size_t size);
void cfi_policy_admit(const struct cfi_image *image, uintptr_t start,
    size_t size);
void cfi_policy_evict(const struct cfi_binary *module);
const struct cfi_binary *cfi_policy_module_at(uintptr_t start);

/* cfi_set.c: a private copy of a set's table, to edit and then publish. */
struct cfi_draft {
	const struct cfi_binary *owner;
	const struct cfi_set *set;
	uintptr_t *table;
};
typedef CFI_VECTOR(uintptr_t) cfi_addresses_t;

bool cfi_draft_open(struct cfi_draft *draft, cfi_addresses_t *members);
void cfi_draft_add(struct cfi_draft *draft, cfi_addresses_t *members);
void cfi_draft_publish(struct cfi_draft *draft);
size_t cfi_set_count(const struct cfi_set *set);

/* Orders words, or structures that begin with one. */
int cfi_compare_words(const void *a, const void *b);

/* cfi_violation.c: called by __cfi_miss. */
void cfi_violation(const struct cfi_set *set, uintptr_t target, uintptr_t site);

#endif /* !_SECURITY_CFI_CFI_INTERNAL_H_ */
