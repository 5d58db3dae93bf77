/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * BPF filters that are compiled at run time, with "options BPF_JITTER".
 *
 * adelie-tables.rules sends the calls of such filters to one gate.  Its call is
 * guarded like any other, but the table is kept here: a filter's entry is in it
 * from compilation to destruction.  Neither may sleep, so the table is of fixed
 * size, and a filter that finds it full is left to the interpreter.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/mutex.h>

#include <vm/vm.h>
#include <vm/pmap.h>

#include <machine/vmparam.h>

struct bpf_insn;
#include <net/bpf_jitter.h>

#include "cfi_internal.h"

#define SLOTS 1024

/* Its field gives the gate's set a name. */
struct cfi_bpf {
	bpf_filter_func entry;
};
#define SET_NAME "cfi_bpf.entry"

__typeof(bpf_jit_compile) cfi_bpf_compile;
__typeof(bpf_destroy_jit_filter) cfi_bpf_destroy, cfi_bpf_destroy_real;
u_int cfi_gate_bpf(bpf_filter_func entry, u_char *packet, u_int wirelen,
    u_int buflen);

static struct {
	uintptr_t mask;
	uintptr_t slots[SLOTS];
} CFI_SEALED table = { .mask = (SLOTS - 1) * sizeof(uintptr_t) };

static struct mtx table_lock;
MTX_SYSINIT(cfi_bpf, &table_lock, "cfi_bpf", MTX_DEF);

static u_int filters;
SYSCTL_UINT(_security_cfi, OID_AUTO, bpf_filters, CTLFLAG_RD, &filters, 0,
    "Compiled BPF filters that may be called");

u_int
cfi_gate_bpf(bpf_filter_func entry, u_char *packet, u_int wirelen, u_int buflen)
{
	struct cfi_bpf filter = { entry };

	return (filter.entry(packet, wirelen, buflen));
}

/* The first slot that holds a value, or SLOTS. */
static uint32_t
find_slot(uintptr_t value)
{
	uint32_t slot = 0;

	while (slot < SLOTS && table.slots[slot] != value)
		slot++;
	return (slot);
}

/* Before any module can have changed the set's table. */
static void
cfi_bpf_init(void *arg __unused)
{
	const struct cfi_set *set = cfi_kernel_image->ci_sets;
	const struct cfi_set *end = set + cfi_kernel_image->ci_nsets;
	struct cfi_set next;

	while (set < end && strcmp(set->cs_name, SET_NAME) != 0)
		set++;
	if (set == end)
		panic("cfi: no set is called " SET_NAME);

	/* The link knows of one filter, which is compiled in and accepts all.
	 */
	cfi_write(table.slots, set->cs_table, set->cs_mask + sizeof(uintptr_t));
	next = *set;
	next.cs_table = __DEQUALIFY(uintptr_t *, table.slots);
	next.cs_mask = table.mask;
	next.cs_flags |= CFI_SET_GATED;
	cfi_write(set, &next, sizeof(next));
}
SYSINIT(cfi_bpf_init, SI_SUB_KLD, SI_ORDER_FIRST, cfi_bpf_init, NULL);

/* The code is position-independent, and is copied to make room for an index. */
bpf_filter_func
cfi_bpf_compile(struct bpf_insn *program, u_int length, size_t *size)
{
	char *entry, *room;
	void *code = bpf_jit_compile(program, length, size);
	uint32_t slot;

	if (code == NULL)
		return (NULL);
	room = malloc_exec(CFI_PREFIX_SIZE + *size, M_BPFJIT,
	    M_NOWAIT | M_ZERO);
	if (room != NULL)
		memcpy(room + CFI_PREFIX_SIZE, code, *size);
	free(code, M_BPFJIT);
	if (room == NULL)
		return (NULL);
	entry = room + CFI_PREFIX_SIZE;

	mtx_lock(&table_lock);
	slot = find_slot(0);
	if (slot < SLOTS) {
		*(uint32_t *)(entry + CFI_INDEX_OFFSET) = slot *
		    sizeof(uintptr_t);
		cfi_write(&table.slots[slot], &entry, sizeof(entry));
		filters++;
	}
	mtx_unlock(&table_lock);
	if (slot < SLOTS)
		return ((bpf_filter_func)entry);
	free(room, M_BPFJIT);
	return (NULL);
}

void
cfi_bpf_destroy(bpf_jit_filter *filter)
{
	static const uintptr_t hole = 0;
	uintptr_t entry = (uintptr_t)filter->func;
	uint32_t slot;

	/* Anything from KERNBASE up is compiled in, and was not allocated. */
	if (entry < KERNBASE) {
		mtx_lock(&table_lock);
		slot = find_slot(entry);
		if (slot == SLOTS)
			panic("cfi: %#lx is not a compiled BPF filter", entry);
		cfi_write(&table.slots[slot], &hole, sizeof(hole));
		filters--;
		mtx_unlock(&table_lock);
		filter->func = (bpf_filter_func)(entry - CFI_PREFIX_SIZE);
	}
	cfi_bpf_destroy_real(filter);
}
