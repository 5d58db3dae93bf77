/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Shared by the parts of the kernel's run time.  Whatever lasts from one update
 * to the next is read-only; updates are serialised by the kernel linker's lock.
 */

#ifndef _SECURITY_CFI_CFI_INTERNAL_H_
#define _SECURITY_CFI_CFI_INTERNAL_H_

/* cfi_door.c, cfi_policy.c and cfi_set.c are also tested on the host. */
#ifdef _KERNEL
#include <sys/param.h>
#include <sys/systm.h>
#include <sys/sysctl.h>

#include <machine/elf.h>

#include "cfi.h"

SYSCTL_DECL(_security_cfi);

/* As cfi_protect(), for pages that are known to be mapped. */
void cfi_protect_mapped(vm_offset_t start, vm_offset_t end, vm_prot_t prot);

/* cfi_admit.c: whether the operator lets this module have foreign code. */
struct linker_file;
bool cfi_admit_wanted(const struct linker_file *lf);
bool cfi_admit_any(void);

/* cfi_admitted.c */
void cfi_admit_announce(const struct linker_file *lf);

/* cfi_module.c: foreign code ends the scan; image is NULL if it is all that. */
void cfi_module_join(struct linker_file *lf, const struct cfi_image *image,
    bool foreign);
void cfi_module_leave(struct linker_file *lf);

/* cfi_scan.c: what is relocated between these two is taken for foreign code. */
struct cfi_findings;
void cfi_scan_begin(void);
void cfi_scan_note(Elf_Addr base, const Elf_Rel *rel);
void cfi_scan_end(struct linker_file *lf, struct cfi_findings *findings);

/* cfi_reloc.c: a module's symbols and their names; these return the sizes. */
long cfi_scan_symbols(struct linker_file *lf, const Elf_Sym **symbols);
long cfi_scan_names(struct linker_file *lf, caddr_t *names);
#endif

#include "cfi_door.h"
#include "cfi_returns.h"
#include "cfi_vector.h"

/* cfi_arena.c: read-only memory, handed out zeroed and freed all at once. */
struct cfi_arena {
	const struct cfi_chunk *newest;
	size_t used;
};

const void *cfi_arena_alloc(const struct cfi_arena *arena, size_t size);
void cfi_arena_free(struct cfi_arena arena);

/* What stands for the facts and targets that foreign code does not come with.
 */
struct cfi_findings {
	CFI_VECTOR(struct cfi_fact) facts;
	CFI_VECTOR(struct cfi_target) targets;
};

/* cfi_policy.c: the kernel, or a loaded module. */
struct cfi_binary {
	const struct cfi_image *image;
	uintptr_t start;
	size_t size;
	const struct cfi_fact *doors;
	size_t ndoors;
	struct cfi_findings foreign; /* has facts only if it has foreign code */
	const struct cfi_binary *next;
	struct cfi_arena arena; /* holds this, the findings and its tables */
};

/* These copy the binary and its findings; next and arena must be zero. */
void cfi_policy_init(struct cfi_binary kernel);
void cfi_policy_admit(struct cfi_binary module);
void cfi_policy_evict(const struct cfi_binary *module);
const struct cfi_binary *cfi_policy_module_at(uintptr_t start);

/* cfi_door.c: adds the findings of a list of binaries, and what those open. */
void cfi_doors_open(struct cfi_flow *flow, const struct cfi_binary *binaries);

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
void cfi_set_flag(const struct cfi_set *set, uint32_t flag, bool on);
size_t cfi_set_count(const struct cfi_set *set);

/* cfi_pairs.c: the list's last binary is the kernel; from lacks its arrays. */
void cfi_pairs_update(const struct cfi_binary *binaries,
    struct cfi_return_sources from);
bool cfi_pairs_admit_foreign(uintptr_t target);
bool cfi_pairs_admit_static(uintptr_t target, uintptr_t function);

/* Orders words, or structures that begin with one. */
int cfi_compare_words(const void *a, const void *b);

/* cfi_violation.c: called by __cfi_miss. */
void cfi_violation(const struct cfi_set *set, uintptr_t target, uintptr_t site);

#endif /* !_SECURITY_CFI_CFI_INTERNAL_H_ */
