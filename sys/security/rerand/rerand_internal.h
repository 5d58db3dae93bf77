/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the files of sys/security/rerand share.
 */

#ifndef _SECURITY_RERAND_RERAND_INTERNAL_H_
#define _SECURITY_RERAND_RERAND_INTERNAL_H_

#include <sys/param.h>
#include <sys/_bitset.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/queue.h>
#include <sys/sx.h>

#include <security/rerand/rerand.h>
#include <security/rerand/rerand_format.h>

MALLOC_DECLARE(M_RERAND);

BITSET_DEFINE(rerand_slots, RERAND_SLOTS);

/*
 * A slot is free, current or retired.  Addresses of mappings are kept only in
 * the image and the local GOTs, which are read-only.
 */
struct rerand_module {
	TAILQ_ENTRY(rerand_module) rm_link;
	struct rerand_module *rm_older; /* for rerand_fixed_address() */
	const struct linker_file *rm_file;
	const struct rerand_image *rm_image;
	vm_offset_t rm_start; /* of the linker's mapping of the movable part */
	vm_size_t rm_size;
	vm_paddr_t *rm_frames; /* the page behind each page of that mapping */
	uintptr_t *rm_local_got[RERAND_SLOTS]; /* made at a slot's first use */
	struct rerand_slots rm_retired;
	bool rm_guessable; /* placed before random(4) was seeded */
	sbintime_t rm_due;
	struct rerand_status rm_status;
};

TAILQ_HEAD(rerand_module_list, rerand_module);

/* Covers the list, every module on it, and the address space. */
extern struct sx rerand_lock;
extern struct rerand_module_list rerand_modules;

/* rerand_mapping.c */
int rerand_mapping_create(struct rerand_module *, u_int slot, int wait);
void rerand_mapping_destroy_all(struct rerand_module *);
void rerand_move(struct rerand_module *);
void rerand_reap(struct rerand_module *);

/* rerand_mover.c */
void rerand_mover_wake(void);

/* rerand_space.c */
bool rerand_space_is_seeded(void);
vm_offset_t rerand_space_pick(vm_size_t);
void rerand_space_map(vm_offset_t, vm_paddr_t, bool executable);
void rerand_space_unmap(vm_offset_t, vm_size_t);
u_int rerand_space_entropy(vm_size_t);

#endif /* !_SECURITY_RERAND_RERAND_INTERNAL_H_ */
