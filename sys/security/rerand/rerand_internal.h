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

#include <vm/vm.h>
#include <vm/pmap.h>

#include <security/rerand/rerand.h>
#include <security/rerand/rerand_format.h>

MALLOC_DECLARE(M_RERAND);

BITSET_DEFINE(rerand_slots, RERAND_SLOTS);

/* A slot is free, current or retired.  Only the image has its address. */
struct rerand_slot {
	void *rl_local_got; /* made at first use; read-only */
	sbintime_t rl_retired;
};

/* A module that cannot move has only its file, its status and a reason. */
struct rerand_module {
	TAILQ_ENTRY(rerand_module) rm_link;
	struct rerand_module *rm_older; /* for rerand_fixed_address() */
	const struct linker_file *rm_file;
	const struct rerand_image *rm_image;
	vm_offset_t rm_start; /* of the movable part, beside the fixed one */
	vm_size_t rm_size;
	pt_entry_t *rm_entries; /* for each page of a mapping */
	struct rerand_slot *rm_slots;
	u_int rm_nslots; /* no slot from this one on has been used */
	struct rerand_slots rm_retired;
	bool rm_guessable; /* placed without a good seed */

	/* The mover looks only at modules that it may have work for. */
	TAILQ_ENTRY(rerand_module) rm_busy_link;
	bool rm_busy;
	sbintime_t rm_due;
	sbintime_t rm_moved;

	struct rerand_status rm_status;
};

TAILQ_HEAD(rerand_module_list, rerand_module);

/*
 * Covers the list, every module on it, and the address space.  The functions
 * below need it exclusively, unless they say otherwise.
 */
extern struct sx rerand_lock;
extern struct rerand_module_list rerand_modules;

/* rerand_link.c; under the kernel linker's lock instead. */
int rerand_link_protect(const struct linker_file *, vm_offset_t, vm_size_t,
    vm_prot_t);

/* rerand_mapping.c */
void rerand_mapping_init(struct rerand_module *);
int rerand_mapping_create(struct rerand_module *, u_int slot, int wait);
void rerand_mapping_fini(struct rerand_module *);
void rerand_move(struct rerand_module *, sbintime_t now);
void rerand_reap(struct rerand_module *);
/* Fills in rs_pinned and rs_pinned_ms.  The lock may be shared. */
void rerand_count_pinned(const struct rerand_module *, struct rerand_status *);

/*
 * rerand_module.c; needs no lock.  Finds the mapping that an address is in, or
 * returns NULL.  The caller must know that the module is not being unloaded.
 */
const struct rerand_module *rerand_locate(uintptr_t, u_int *slot);
/* Tells it of a mapping that has come or gone.  This needs the lock. */
void rerand_index(const struct rerand_module *, vm_offset_t start, bool mapped);

/* rerand_mover.c */
/* After a change to rs_enabled or rs_period_ms. */
void rerand_schedule(struct rerand_module *);
void rerand_unschedule(struct rerand_module *);

/* rerand_random.c */
uint64_t rerand_random(void);
uint64_t rerand_random_below(uint64_t bound);
bool rerand_random_is_seeded(void);
void rerand_scrub_stack(void);

/*
 * rerand_space.c.  Each mapping is at a random address, between unmapped pages.
 */
struct rerand_space_counts {
	u_long rc_tables;
	u_long rc_shootdowns;
};
extern struct rerand_space_counts rerand_space_counts;

pt_entry_t rerand_space_entry(vm_paddr_t, vm_prot_t);
/* Returns 0 if memory is short. */
vm_offset_t rerand_space_map(const pt_entry_t *, size_t pages, int wait);
void rerand_space_protect(vm_offset_t, vm_size_t, vm_prot_t);
/* Takes effect by the end of the next rerand_space_flush(). */
void rerand_space_unmap(vm_offset_t, vm_size_t);
void rerand_space_flush(void);

/* Needs no lock. */
u_int rerand_space_entropy(vm_size_t);

/* rerand_stacks.c */
/* Lets a module's calls borrow stacks, or stops them. */
void rerand_stacks_lend(const struct rerand_module *, bool);
/* For each pass, before its flush.  Returns when it wants the next. */
sbintime_t rerand_stacks_tend(sbintime_t now, bool moved);
/* Fills in rs_calls and the figures for stacks.  The lock may be shared. */
void rerand_count_calls(const struct rerand_module *, struct rerand_status *);
/* Takes back a stack that no thread is on.  Needs no lock. */
void rerand_stack_put(vm_offset_t);

#endif /* !_SECURITY_RERAND_RERAND_INTERNAL_H_ */
