/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Modules that move: the interface to kldrerand(8) and to the rest of the
 * kernel.  See rerand(9).
 */

#ifndef _SECURITY_RERAND_RERAND_H_
#define _SECURITY_RERAND_RERAND_H_

#include <sys/param.h>

/* Reads as one struct rerand_status for each movable module. */
#define RERAND_STATUS_SYSCTL  "security.rerand.status"
/* Takes one struct rerand_control. */
#define RERAND_CONTROL_SYSCTL "security.rerand.control"
/*
 * Takes one too, as a standing order for the module's loading, and reads as all
 * of those.  The empty name stands for every module, and replaces every order.
 */
#define RERAND_LATER_SYSCTL   "security.rerand.later"

/* In a crash dump, the text that "kldrerand dump" prints. */
#define RERAND_DUMP_SYMBOL "rerand_dump_text"
#define RERAND_DUMP_SIZE   (512 * 1024)
#define RERAND_DUMP_TITLE  "Modules:\n"

#define RERAND_NAME_SIZE      (NAME_MAX + 1)
#define RERAND_PERIOD_DEFAULT 20
#define RERAND_PERIOD_MAX     (24 * 60 * 60 * 1000)
#define RERAND_REASON_SIZE    128

/* This goes to user space, so it must never hold an address. */
struct rerand_status {
	char rs_name[RERAND_NAME_SIZE];	    /* the file's, without ".ko" */
	char rs_reason[RERAND_REASON_SIZE]; /* why it cannot move, or empty */
	uint32_t rs_enabled;
	uint32_t rs_period_ms;
	uint64_t rs_moves;
	uint64_t rs_skipped;
	uint64_t rs_retired;
	uint64_t rs_freed;
	uint64_t rs_pinned;	  /* retired mappings that a call is still in */
	uint64_t rs_pinned_ms;	  /* since the oldest of those was retired */
	uint64_t rs_calls;	  /* through wrappers */
	uint64_t rs_stack_misses; /* calls that found no stack to switch to */
	uint64_t rs_stacks_allocated;
	uint64_t rs_stacks_freed;
	uint64_t rs_entropy_bits;
};

struct rerand_control {
	char rc_name[RERAND_NAME_SIZE];
	uint32_t rc_enable;
	uint32_t rc_period_ms; /* ignored when disabling */
};

#ifdef _KERNEL
struct linker_file;
struct rerand_image;
struct thread;

int rerand_load(struct linker_file *);
void rerand_unload(struct linker_file *);
uintptr_t rerand_fixed_address(uintptr_t);

/* For the kernel linker's hooks. */
vm_offset_t rerand_linked_address(const struct linker_file *);
bool rerand_link_reaches(struct linker_file *, uintptr_t base, const void *rela,
    int (*lookup)(struct linker_file *, size_t, int, uintptr_t *));
void rerand_link_release(const struct linker_file *);

/* The return address in a frame's word, given where its function is running. */
uintptr_t rerand_return_address(uintptr_t pc, uintptr_t word);
/* Like kstack_contains(), for both a thread's own stack and a borrowed one. */
bool rerand_stack_contains(struct thread *, vm_offset_t, size_t);

/* cfi-tables puts calls to these in movable modules. */
void *rerand_caller(u_int depth);
void rerand_longjmp(const uintptr_t *buffer);
void rerand_setjmp_returned(int value);

/* Whether an address is where modules and stacks are placed.  Any context. */
bool rerand_space_contains(vm_offset_t);

/* For wrappers, which have live arguments or a result in registers. */
#define __rerand_gate __attribute__((__preserve_most__))
__rerand_gate vm_offset_t __rerand_borrow(const struct rerand_image *);
__rerand_gate void __rerand_give_back(vm_offset_t);
#endif

#endif /* !_SECURITY_RERAND_RERAND_H_ */
