/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the files of sys/security/rerand share.
 */

#ifndef _SECURITY_RERAND_RERAND_INTERNAL_H_
#define _SECURITY_RERAND_RERAND_INTERNAL_H_

#include <sys/param.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/queue.h>
#include <sys/sx.h>

#include <vm/vm.h>
#include <vm/pmap.h>

#include <security/compat.h>
#include <security/rerand/rerand.h>
#include <security/rerand/rerand_format.h>

MALLOC_DECLARE(M_RERAND);

struct sysctl_req;

/* A slot is free, current or retired.  Only the table has its address. */
struct rerand_slot {
	TAILQ_ENTRY(rerand_slot) rl_link; /* unless it is current */
	u_int rl_number;
	void *rl_local_got; /* read-only; a free slot may have none */
	sbintime_t rl_retired;
};

TAILQ_HEAD(rerand_slot_list, rerand_slot);

struct rerand_bank {
	void *rb_page; /* of the table; NULL where that is the image */
	struct rerand_slot rb_slots[RERAND_SLOTS];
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
	bool rm_guessable;	/* placed without a good seed */

	struct rerand_bank *rm_banks[RERAND_BANKS];
	u_int rm_nslots; /* no slot from this one on has been used */
	struct rerand_slot_list rm_free; /* those with a local GOT first */
	u_int rm_spare_gots;
	struct rerand_slot_list rm_retired; /* next to be looked at first */
	u_int rm_nretired;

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

/* These two need no lock, for a number below rm_nslots. */
static __always_inline struct rerand_slot *
rerand_slot(const struct rerand_module *rm, u_int number)
{
	return (&rm->rm_banks[number / RERAND_SLOTS]
		->rb_slots[number % RERAND_SLOTS]);
}

static __always_inline const uintptr_t *
rerand_displacement(const struct rerand_module *rm, u_int number)
{
	return ((const uintptr_t *)(rm->rm_image->ri_table +
		    ptoa(number / RERAND_SLOTS)) +
	    number % RERAND_SLOTS);
}

/* rerand_later.c.  The period ordered for a name, or 0.  "" is for all. */
uint32_t rerand_later_period(const char *name);

/* rerand_link.c; under the kernel linker's lock instead. */
int rerand_link_protect(const struct linker_file *, vm_offset_t, vm_size_t,
    vm_prot_t);

/* rerand_mapping.c */
void rerand_mapping_init(struct rerand_module *);
int rerand_mapping_create(struct rerand_module *, int wait);
void rerand_mapping_fini(struct rerand_module *);
void rerand_move(struct rerand_module *, sbintime_t now);
/* Returns whether a mapping has gone. */
bool rerand_reap(struct rerand_module *);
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
/* Asks for a pass now.  Needs no lock. */
void rerand_wake_mover(void);
bool rerand_mover_runs_elsewhere(void);

/* rerand_random.c */
uint64_t rerand_random(void);
uint64_t rerand_random_below(uint64_t bound);
bool rerand_random_is_seeded(void);
void rerand_scrub_stack(void);

/* rerand_slots.c */
/* A free slot with a local GOT, or NULL if slots or memory are short. */
struct rerand_slot *rerand_slot_take(struct rerand_module *, int wait);
void rerand_slot_put(struct rerand_module *, struct rerand_slot *);
void rerand_slots_fini(struct rerand_module *);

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
/*
 * For each pass, before its flush, with whether a mapping has come or gone.
 * Returns when it wants the next.
 */
sbintime_t rerand_stacks_tend(sbintime_t now, bool changed);
/* Fills in rs_calls and the figures for stacks.  The lock may be shared. */
void rerand_count_calls(const struct rerand_module *, struct rerand_status *);
/* Takes back a stack that no thread is on.  Needs no lock. */
void rerand_stack_put(vm_offset_t);

/* rerand_sysctl.c; without the lock.  Both check the caller's privilege. */
int rerand_sysctl_prepare(struct sysctl_req *); /* for output under the lock */
int rerand_sysctl_take(struct sysctl_req *, struct rerand_control *);

#endif /* !_SECURITY_RERAND_RERAND_INTERNAL_H_ */
