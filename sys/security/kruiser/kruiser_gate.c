/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Hides the page identity array, and is the one way to it.
 *
 * Invariant: the array's memory is mapped by one top-level page table alone,
 * and a CPU has that table loaded only inside kruiser_gate(), with interrupts
 * off.  No CPU can therefore use another's visit, and no TLB keeps a usable
 * entry afterwards: the mapping is not global, and has a PCID of its own.
 *
 *			low half		high half
 *	any pmap	user mode		the kernel; a hole in the direct
 *map the gate	the array, in a window	the same
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/mutex.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>

#include <machine/md_var.h>
#include <machine/specialreg.h>

#include <security/kruiser/kruiser.h>

/* The user-mode twin of the kernel's own PCID, which no pmap has. */
#define GATE_PCID (PMAP_PCID_KERN | PMAP_PCID_USER_PT)

/* More than the frames below kruiser_gate() take, to add and otherwise. */
#define SCRUB_ADD   384
#define SCRUB_OTHER 1024

#define TABLE_BITS (X86_PG_V | X86_PG_RW | X86_PG_A)

FEATURE(kruiser, "Heap canaries and the page identity array");
SYSCTL_NODE(_security, OID_AUTO, kruiser, CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,
    "Watching the heap for overflows");

bool __read_mostly kruiser_enabled = true;
SYSCTL_BOOL(_security_kruiser, OID_AUTO, enabled,
    CTLFLAG_RDTUN | CTLFLAG_NOFETCH, &kruiser_enabled, 0,
    "Heap objects have canaries");

static bool hidden = true;
SYSCTL_BOOL(_security_kruiser, OID_AUTO, hidden,
    CTLFLAG_RDTUN | CTLFLAG_NOFETCH, &hidden, 0,
    "The page identity array is left out of the direct map");

vm_size_t kruiser_region_bytes;
SYSCTL_ULONG(_security_kruiser, OID_AUTO, array_bytes, CTLFLAG_RD,
    &kruiser_region_bytes, 0, "Memory that the page identity array takes");

vm_paddr_t kruiser_region;
uint32_t kruiser_npages;

static __read_mostly vm_paddr_t gate_top;

static uint64_t *
table_at(uint64_t entry)
{
	return ((uint64_t *)PHYS_TO_DMAP(entry & PG_FRAME));
}

static vm_paddr_t
new_table(void)
{
	return (VM_PAGE_TO_PHYS(vm_page_alloc_noobj(
	    VM_ALLOC_WIRED | VM_ALLOC_ZERO | VM_ALLOC_WAITOK)));
}

/* The entry for a 2 MB page, with the tables above it made if missing. */
static pd_entry_t *
directory_entry(uint64_t *table, vm_offset_t va)
{
	uint64_t *entry;

	for (int shift = la57 ? PML5SHIFT : PML4SHIFT; shift > PDRSHIFT;
	    shift -= NPTEPGSHIFT) {
		entry = &table[(va >> shift) % NPTEPG];
		if (*entry == 0)
			*entry = new_table() | TABLE_BITS;
		table = table_at(*entry);
	}
	return (&table[pmap_pde_index(va)]);
}

/* Only this CPU runs yet, so its TLB is the only one. */
static void
move_to_window(vm_size_t offset)
{
	vm_paddr_t pa = kruiser_region + offset;

	*directory_entry(table_at(gate_top), KRUISER_WINDOW + offset) = pa |
	    TABLE_BITS | X86_PG_M | X86_PG_PS | pg_nx;
	if (hidden) {
		pmap_demote_DMAP(pa, NBPDR, false);
		*directory_entry(kernel_pmap->pm_pmltop, PHYS_TO_DMAP(pa)) = 0;
	}
}

/* Runs once pages can be allocated, and before the first slab is. */
void
kruiser_start(void)
{
	struct kruiser_request request = { .kq_op = KRUISER_START };
	vm_page_t first = NULL;
	vm_size_t size;

	TUNABLE_BOOL_FETCH("security.kruiser.enabled", &kruiser_enabled);
	TUNABLE_BOOL_FETCH("security.kruiser.hidden", &hidden);
	if (!kruiser_enabled)
		return;

	size = round_2mpage(kruiser_serve_size(Maxmem));
	if (Maxmem <= INT32_MAX)
		first = vm_page_alloc_noobj_contig(VM_ALLOC_WIRED |
			VM_ALLOC_ZERO | VM_ALLOC_NODUMP | VM_ALLOC_NOWAIT,
		    atop(size), 0, ~(vm_paddr_t)0, KRUISER_ALIGN, 0,
		    VM_MEMATTR_DEFAULT);
	if (first == NULL) {
		printf("kruiser: no room for an array of %ld pages in one "
		       "piece; the heap is not watched\n",
		    Maxmem);
		kruiser_enabled = false;
		return;
	}
	kruiser_region = VM_PAGE_TO_PHYS(first);
	kruiser_region_bytes = size;
	kruiser_npages = Maxmem;

	gate_top = new_table();
	for (vm_size_t offset = 0; offset < size; offset += NBPDR)
		move_to_window(offset);
	invltlb_glob();

	request.kq_start.address = kruiser_region;
	request.kq_start.npages = kruiser_npages;
	kruiser_gate(&request);
}

/* Erases the keys that a call left in registers and below the stack pointer. */
static __always_inline void
scrub(size_t size)
{
	size_t words = size / sizeof(uint64_t);

	__asm __volatile("movq %%rsp, %%rdi; subq %1, %%rdi\n"
			 "xorl %%eax, %%eax; rep stosq\n"
			 "xorl %%edx, %%edx; xorl %%esi, %%esi\n"
			 "xorl %%r8d, %%r8d; xorl %%r9d, %%r9d\n"
			 "xorl %%r10d, %%r10d; xorl %%r11d, %%r11d"
	    : "+c"(words), "+d"(size)
	    :
	    : "rax", "rdi", "rsi", "r8", "r9", "r10", "r11", "cc", "memory");
}

/* May be called from any context but a non-maskable interrupt. */
bool
kruiser_gate(struct kruiser_request *request)
{
	const size_t half = NPTEPG / 2;
	uint64_t inside = gate_top, outside = 0;
	register_t interrupts;
	bool done;

	/* The kernel's top-level slots are settled before any process runs. */
	if (__predict_false(cold))
		memcpy(table_at(gate_top) + half, kernel_pmap->pm_pmltop + half,
		    half * sizeof(uint64_t));

	/* No shootdown reaches the gate's PCID, so each entry flushes it. */
	interrupts = intr_disable();
	if ((rcr4() & CR4_PCIDE) != 0) {
		inside |= GATE_PCID;
		outside = CR3_PCID_SAVE;
	}
	outside |= rcr3();
	load_cr3(inside);
	done = kruiser_serve(request);
	scrub(request->kq_op == KRUISER_ADD ? SCRUB_ADD : SCRUB_OTHER);
	load_cr3(outside);
	intr_restore(interrupts);
	return (done);
}

uint16_t
kruiser_name(const char *text)
{
	struct kruiser_request request = { .kq_op = KRUISER_NAME };

	if (text != NULL)
		strlcpy(request.kq_name.text, text,
		    sizeof(request.kq_name.text));
	kruiser_gate(&request);
	return (request.kq_name.index);
}

/* Lays a span's canaries.  A page that has some already is left as it is. */
bool
kruiser_watch(const struct kruiser_span *span)
{
	struct kruiser_request request;

	request.kq_op = KRUISER_ADD;
	request.kq_span = *span;
	if (__predict_true(kruiser_gate(&request)))
		return (true);
	printf("kruiser: refused to add a page that is in the heap already\n");
	return (false);
}

/* Checks them for the last time. */
void
kruiser_release(const struct kruiser_span *span)
{
	struct kruiser_request request;

	request.kq_op = KRUISER_REMOVE;
	request.kq_span = *span;
	kruiser_gate(&request);
}
