/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The stacks that calls into moving modules borrow.
 *
 * Invariant: a stack is in one list, or belongs to the one thread that took it
 * out; and only the mover changes its address, while it holds it so.
 *
 *	      +--------- the mover clears it, and gives it a new address -----+
 *	      v                                                               |
 *	    clean --> a call <--> head <--> used[generation] ----- a move ----+
 *	                 |                                                    |
 *	                 +-- outlives a move ----> stale ---------------------+
 *
 * Each CPU has these lists.  Their head is a word of its struct pcpu, which a
 * wrapper exchanges; it comes here if that was empty, or was full on its way
 * out.  The rest are linked through descriptors that are never freed, with a
 * count against reuse, so a thread may stall anywhere and any CPU may take from
 * any list.  tests/model/stacks.pml checks this.
 *
 * A move replaces every CPU's list at once, by starting a generation.  A clean
 * stack has not been used at its address, so it keeps that, and a move's cost
 * follows the load and not the size of the pool.  A generation also starts when
 * a mapping goes, since its last calls have left its addresses in dead frames.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/pcpu.h>
#include <sys/proc.h>
#include <sys/smp.h>
#include <sys/time.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>
#include <vm/vm_phys.h>

#include <vm/vm_dumpset.h>

#include <machine/cpufunc.h>
#include <machine/psl.h>

#include <security/cfi/cfi.h>
#include <security/compat.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>
#include <security/rerand/rerand_space.h>

CTASSERT(COMPAT_TD_KSTACK(COMPAT_MAJOR) == offsetof(struct thread, td_kstack));
CTASSERT(COMPAT_TD_STACK_BASE(COMPAT_MAJOR) ==
    offsetof(struct thread, td_md.md_stack_base));
CTASSERT(RERAND_PC_STACK >= offsetof(struct pcpu, __pad) &&
    RERAND_PC_STACK + sizeof(vm_offset_t) <= sizeof(struct pcpu));

/* The pool takes at most this part of memory, and this many stacks. */
#define MEMORY_DIVISOR 16
#define MOST_STACKS    (1 << 16)

/* How many clean stacks are kept.  A miss doubles that, and calm halves it. */
#define LEAST_RESERVE (16 + 4 * mp_ncpus)
#define MOST_RESERVE  (16 * LEAST_RESERVE)
#define CALM	      (10 * SBT_1S)

/* A pass frees this part of the clean stacks beyond twice the reserve. */
#define SHRINK_DIVISOR 16

/* Not every wrapper can wake the mover, so it looks this often. */
#define POLL (50 * SBT_1MS)

/* A call waits at most this many microseconds for the mover to make a stack. */
#define PATIENCE 500

/* Lies where a call's first push goes. */
#define UNTOUCHED 0x64656863756f746eUL

/* A call starts below the number, aligned for any argument. */
struct stack_top {
	uint64_t st_untouched;
	uint64_t st_number;
	uint64_t st_unused[7];
};

struct stack_descriptor {
	vm_offset_t sd_base;
	pt_entry_t *sd_entries;
	u_int sd_next;
	u_int sd_generation; /* in which it stopped being clean */
};

/* The number of the first descriptor or 0, below the number of pops. */
typedef uint64_t list_t;
#define ONE_POP (1UL << 32)

struct cpu_lists {
	list_t cl_used[2];
	list_t cl_stale;
	list_t cl_clean;
} __aligned(CACHE_LINE_SIZE);

static struct stack_descriptor *descriptors; /* from 1 on */
static struct cpu_lists *lists;
static u_int generation, nclean, missed;
static u_int low_water; /* 0 while the pool cannot grow */

/* The rest is under rerand_lock. */
static u_int ndescriptors, most_descriptors;
static list_t vacant, unmapped;
static u_int moving, reserve, turn;
static sbintime_t calm_since;
static bool one_has_stopped;
static uint64_t allocated, freed;

/*
 * Wrappers call the functions as far as __rerand_give_back() in any context.
 * In a DTrace probe, those must call nothing that can be traced.
 */

/* Interrupts are off in a probe, in an NMI and under a spin lock. */
static __always_inline bool
ask_for_more(void)
{
	if (atomic_load_int(&nclean) >= atomic_load_int(&low_water) ||
	    (read_rflags() & PSL_I) == 0 || curthread->td_critnest != 0)
		return (false);
	rerand_wake_mover();
	return (true);
}

static __always_inline struct stack_top *
top_of(vm_offset_t base)
{
	return ((struct stack_top *)(base + ptoa((vm_size_t)kstack_pages)) - 1);
}

static __always_inline vm_offset_t *
head_of(u_int cpu)
{
	return ((vm_offset_t *)((uintptr_t)&__pcpu[cpu] + RERAND_PC_STACK));
}

static __always_inline struct stack_descriptor *
describe(vm_offset_t base)
{
	uint64_t number = top_of(base)->st_number;

	if (number > atomic_load_int(&ndescriptors) ||
	    descriptors[number].sd_base != base)
		panic("rerand: the top of a borrowed stack was overwritten");
	return (&descriptors[number]);
}

static __always_inline void
push(list_t *list, struct stack_descriptor *sd)
{
	list_t old = atomic_load_64(list);

	do
		atomic_store_int(&sd->sd_next, old % ONE_POP);
	while (!atomic_fcmpset_rel_64(list, &old,
	    rounddown2(old, ONE_POP) + (sd - descriptors)));
}

static __always_inline struct stack_descriptor *
pop(list_t *list)
{
	struct stack_descriptor *sd;
	list_t old = atomic_load_acq_64(list);

	do {
		if (old % ONE_POP == 0)
			return (NULL);
		sd = &descriptors[old % ONE_POP];
	} while (!atomic_fcmpset_acq_64(list, &old,
	    rounddown2(old, ONE_POP) + ONE_POP +
		atomic_load_int(&sd->sd_next)));
	return (sd);
}

static __always_inline struct stack_descriptor *
pop_clean(u_int cpu)
{
	struct stack_descriptor *sd = pop(&lists[cpu].cl_clean);

	if (sd != NULL) {
		atomic_subtract_int(&nclean, 1);
		sd->sd_generation = atomic_load_int(&generation);
	}
	return (sd);
}

static __always_inline u_int
after(u_int cpu)
{
	return (cpu == mp_maxid ? 0 : cpu + 1);
}

void
rerand_stack_put(vm_offset_t base)
{
	struct stack_descriptor *sd = describe(base);
	struct cpu_lists *own = &lists[curcpu];
	u_int now = atomic_load_int(&generation);

	push(sd->sd_generation == now ? &own->cl_used[now % 2] : &own->cl_stale,
	    sd);
}

/* A call may end on another CPU, so one that has run out takes from others. */
static __always_inline struct stack_descriptor *
pop_any(void)
{
	struct stack_descriptor *sd;
	u_int cpu = curcpu;

	for (u_int tried = 0; tried <= mp_maxid; tried++, cpu = after(cpu)) {
		sd = pop(&lists[cpu].cl_used[atomic_load_int(&generation) % 2]);
		if (sd != NULL || (sd = pop_clean(cpu)) != NULL)
			return (sd);
	}
	return (NULL);
}

/*
 * Making a stack takes longer than entering a call, so a burst on other CPUs
 * would outrun the mover.  The wait has a limit, since the caller may hold a
 * lock that the mover is spinning for.
 */
__rerand_gate vm_offset_t
__rerand_borrow(const struct rerand_image *image)
{
	struct stack_descriptor *sd;
	bool asked;

	for (u_int waited = 0;; waited++) {
		asked = ask_for_more();
		if ((sd = pop_any()) != NULL)
			return (sd->sd_base);
		atomic_store_int(&missed, 1);
		if (!asked || waited == PATIENCE ||
		    !rerand_mover_runs_elsewhere())
			break;
		DELAY(1);
	}
	atomic_add_64(&image->ri_refs->rr_stack_misses, 1);
	return (0);
}

/*
 * Takes the stack that a call's own has displaced from the head.  The call may
 * have outlived a move, so the head goes to the one that is known to be new.
 */
__rerand_gate void
__rerand_give_back(vm_offset_t base)
{
	if (describe(base)->sd_generation == atomic_load_int(&generation))
		base = atomic_swap_long(head_of(curcpu), base);
	if (base != 0)
		rerand_stack_put(base);
}

/*
 * Stacks are mapped without the dirty bit, which then tells how deep calls
 * went.  Most stay within the top page.
 */
static void
clear(vm_offset_t base)
{
	for (int i = 0; i < kstack_pages; i++) {
		vm_offset_t page = base + ptoa(i);
		size_t words = PAGE_SIZE / sizeof(uint64_t);

		if ((rerand_space_lookup(page) & X86_PG_M) != 0)
			__asm __volatile("rep stosq"
			    : "+D"(page), "+c"(words)
			    : "a"(0UL)
			    : "memory");
	}
}

/* Maps a stack at a new address, and makes it one of a CPU's clean ones. */
static bool
place(struct stack_descriptor *sd, u_int cpu)
{
	vm_offset_t base;

	base = rerand_space_map(sd->sd_entries, kstack_pages, M_NOWAIT);
	if (base == 0)
		return (false);
	allocated++;
	if (sd->sd_base != 0) {
		rerand_space_unmap(sd->sd_base, ptoa(kstack_pages));
		freed++;
	}
	sd->sd_base = base;
	top_of(base)->st_untouched = UNTOUCHED;
	top_of(base)->st_number = sd - descriptors;
	atomic_add_int(&nclean, 1);
	push(&lists[cpu].cl_clean, sd);
	return (true);
}

static void
release(struct stack_descriptor *sd)
{
	vm_page_t m;

	for (int i = 0; i < kstack_pages && sd->sd_entries[i] != 0; i++) {
		m = PHYS_TO_VM_PAGE(sd->sd_entries[i] & PG_FRAME);
		dump_drop_page(VM_PAGE_TO_PHYS(m));
		vm_page_unwire_noq(m);
		vm_page_free(m);
	}
	free(sd->sd_entries, M_RERAND);
	sd->sd_base = 0;
	push(&vacant, sd);
}

static bool
grow(u_int cpu)
{
	struct stack_descriptor *sd;
	vm_page_t m;
	int i;

	if (vacant % ONE_POP == 0 && ndescriptors < most_descriptors)
		push(&vacant, &descriptors[++ndescriptors]);
	if ((sd = pop(&vacant)) == NULL)
		return (false);
	sd->sd_entries = mallocarray(kstack_pages, sizeof(*sd->sd_entries),
	    M_RERAND, M_NOWAIT | M_ZERO);
	if (sd->sd_entries == NULL) {
		push(&vacant, sd);
		return (false);
	}
	for (i = 0; i < kstack_pages; i++) {
		m = vm_page_alloc_noobj(VM_ALLOC_WIRED | VM_ALLOC_ZERO);
		if (m == NULL)
			break;
		dump_add_page(VM_PAGE_TO_PHYS(m));
		sd->sd_entries[i] = rerand_space_entry(VM_PAGE_TO_PHYS(m),
		    VM_PROT_RW);
		sd->sd_entries[i] &= ~X86_PG_M;
	}
	if (i == kstack_pages && place(sd, cpu))
		return (true);
	release(sd);
	return (false);
}

/* The pages are freed at the next pass, after this one's shootdown. */
static void
shrink(u_int cpu)
{
	struct stack_descriptor *sd = pop_clean(cpu);

	if (sd != NULL) {
		rerand_space_unmap(sd->sd_base, ptoa(kstack_pages));
		freed++;
		push(&unmapped, sd);
	}
}

static u_int
next_turn(void)
{
	do
		turn = after(turn);
	while (CPU_ABSENT(turn));
	return (turn);
}

static void
fill(void)
{
	bool grew = true;

	while (grew && atomic_load_int(&nclean) < reserve)
		grew = grow(next_turn());
	atomic_store_int(&low_water, grew ? reserve / 2 : 0);
}

static u_int
surplus(void)
{
	u_int count = atomic_load_int(&nclean);

	return (count - MIN(count, 2 * reserve));
}

/* Only a move adds clean stacks, so there are fewest just before one. */
static void
resize(sbintime_t now)
{
	struct stack_descriptor *sd;

	while ((sd = pop(&unmapped)) != NULL)
		release(sd);
	if (atomic_load_int(&missed) != 0) {
		atomic_store_int(&missed, 0);
		reserve = MIN(2 * reserve, MOST_RESERVE);
		calm_since = now;
	} else if (now - calm_since > CALM) {
		reserve = MAX(reserve / 2, LEAST_RESERVE);
		calm_since = now;
	}
	fill();
	for (u_int n = howmany(surplus(), SHRINK_DIVISOR); n > 0; n--)
		shrink(next_turn());
}

/* Without memory, a stack stays out of use until a later move. */
static void
renew(list_t *list, u_int cpu)
{
	struct stack_descriptor *sd;

	while ((sd = pop(list)) != NULL) {
		clear(sd->sd_base);
		if (!place(sd, cpu)) {
			push(&lists[cpu].cl_stale, sd);
			break;
		}
	}
}

/*
 * A head that is out gets a successor too, so that it finds its place taken.
 * Looking into a stack that a call may be taking is safe, as only we unmap it.
 */
static void
replace_head(u_int cpu, bool anyway)
{
	struct stack_descriptor *sd;
	vm_offset_t base;

	base = atomic_load_long(head_of(cpu));
	if (!anyway && base != 0 &&
	    atomic_load_64(&top_of(base)->st_untouched) == UNTOUCHED) {
		atomic_store_int(&describe(base)->sd_generation, generation);
		return;
	}
	sd = pop_clean(cpu);
	base = atomic_swap_long(head_of(cpu), sd == NULL ? 0 : sd->sd_base);
	if (base != 0)
		push(&lists[cpu].cl_stale, describe(base));
}

static void
replace(void)
{
	u_int cpu;

	atomic_add_int(&generation, 1);
	CPU_FOREACH (cpu) {
		/* Even unused, one head in turn goes, lest it stay for ever. */
		replace_head(cpu, cpu == generation % (mp_maxid + 1));
		renew(&lists[cpu].cl_used[(generation - 1) % 2], cpu);
		renew(&lists[cpu].cl_stale, cpu);
	}
}

sbintime_t
rerand_stacks_tend(sbintime_t now, bool changed)
{
	sx_assert(&rerand_lock, SA_XLOCKED);
	if (descriptors == NULL)
		return (SBT_MAX);
	resize(now);
	if (changed || one_has_stopped)
		replace();
	one_has_stopped = false;
	if (moving == 0 && reserve == LEAST_RESERVE && surplus() == 0 &&
	    unmapped % ONE_POP == 0)
		return (SBT_MAX);
	return (now + POLL);
}

static void
start_pool(void)
{
	most_descriptors = ulmin(physmem / MEMORY_DIVISOR / kstack_pages,
	    MOST_STACKS);
	descriptors = mallocarray(most_descriptors + 1, sizeof(*descriptors),
	    M_RERAND, M_WAITOK | M_ZERO);
	lists = malloc_aligned((mp_maxid + 1) * sizeof(*lists), CACHE_LINE_SIZE,
	    M_RERAND, M_WAITOK | M_ZERO);
	reserve = LEAST_RESERVE;
}

void
rerand_stacks_lend(const struct rerand_module *rm, bool lend)
{
	const struct rerand_image *image = rm->rm_image;
	uint64_t size = lend ? ptoa(kstack_pages) : 0;
	uint64_t top = ptoa(kstack_pages) - sizeof(struct stack_top) +
	    offsetof(struct stack_top, st_number);

	sx_assert(&rerand_lock, SA_XLOCKED);
	if (!image->ri_keyed || size == image->ri_stack_size)
		return;
	if (descriptors == NULL)
		start_pool();
	moving += lend ? 1 : -1;
	image->ri_refs->rr_stacks_allocated += lend ? -freed : allocated;
	image->ri_refs->rr_stacks_freed += lend ? -freed : allocated;
	if (lend)
		fill();
	else
		one_has_stopped = true;
	cfi_write(&image->ri_stack_top, &top, sizeof(top));
	cfi_write(&image->ri_stack_size, &size, sizeof(size));
}

/*
 * The pool is shared.  A module is credited with all of it when it is enabled,
 * with what the mover does meanwhile, and with freeing it when it is disabled.
 */
void
rerand_count_calls(const struct rerand_module *rm, struct rerand_status *rs)
{
	const struct rerand_refs *refs;
	bool lent;

	sx_assert(&rerand_lock, SA_LOCKED);
	if (rm->rm_image == NULL)
		return;
	refs = rm->rm_image->ri_refs;
	lent = rm->rm_image->ri_stack_size != 0;
	rs->rs_calls = rerand_refs_calls(refs, rm->rm_nslots);
	rs->rs_stack_misses = atomic_load_64(&refs->rr_stack_misses);
	rs->rs_stacks_allocated = refs->rr_stacks_allocated + lent * allocated;
	rs->rs_stacks_freed = refs->rr_stacks_freed + lent * freed;
}
