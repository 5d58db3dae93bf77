/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What rerand_space.c shows of its page tables to the other files.
 */

#ifndef _SECURITY_RERAND_RERAND_SPACE_H_
#define _SECURITY_RERAND_RERAND_SPACE_H_

struct rerand_top_slots {
	u_int rt_first;
	u_int rt_count;
};

struct rerand_top_slots rerand_space_top_slots(void);

/* A page's entry, or 0.  Needs rerand_lock, or the kernel pmap's lock. */
pt_entry_t rerand_space_lookup(vm_offset_t);

/* The entry that vm.pmap.kernel_maps is shown, from rerand_vm.c. */
pml4_entry_t *rerand_vm_listed_pml4e(pmap_t, vm_offset_t);

#endif /* !_SECURITY_RERAND_RERAND_SPACE_H_ */
