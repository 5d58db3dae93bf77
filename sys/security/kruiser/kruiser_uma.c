/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Gives UMA's slabs canaries.  A new keg is laid out by FreeBSD and then again
 * here, keeping what its users may have come to rely on; docs/kruiser.md lists
 * that.  Canaries are laid as a slab is made and checked as it is freed.  The
 * per-CPU caches, which serve most allocations, run no code of ours.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bitset.h>
#include <sys/domainset.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/mutex.h>
#include <sys/proc.h>
#include <sys/vmmeter.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/uma.h>
#include <vm/vm_extern.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>
#include <vm/vm_phys.h>
#include <vm/vm_dumpset.h>
#include <vm/uma_int.h>

#include <security/compat.h>
#include <security/kruiser/kruiser.h>
#include <security/kruiser/kruiser_layout.h>

/* The bits that a slab's header has for each object. */
#ifdef INVARIANTS
#define HEADER_BITS 2
#else
#define HEADER_BITS 1
#endif

/* Ours, in the padding before a keg's domains, which starts as zeros. */
struct keg_extra {
	const char *uncovered; /* the reason, or NULL */
	uint32_t lead;
	uint16_t name;
};

#define EXTRA_OFFSET \
	(offsetof(struct uma_keg, uk_link) + sizeof(((uma_keg_t)0)->uk_link))
_Static_assert(EXTRA_OFFSET + sizeof(struct keg_extra) <=
	offsetof(struct uma_keg, uk_domain),
    "struct uma_keg has no room left");

void kruiser_uma_startup(vm_offset_t), kruiser_uma_startup_real(vm_offset_t);
int kruiser_keg_ctor(void *, int, void *, int);
int kruiser_keg_ctor_real(void *, int, void *, int);
__typeof(uma_zone_set_allocf) kruiser_set_allocf, kruiser_set_allocf_real;
__typeof(slab_item) kruiser_slab_item;
__typeof(slab_item_index) kruiser_slab_index;
void kruiser_slab_made(uma_keg_t, void *);
void kruiser_slab_going(uma_keg_t, void *);

static bool cover_buffers;
SYSCTL_BOOL(_security_kruiser, OID_AUTO, buffers,
    CTLFLAG_RDTUN | CTLFLAG_NOFETCH, &cover_buffers, 0,
    "Zones of I/O buffers have canaries, at twice the memory");

static struct keg_extra *
extra(uma_keg_t keg)
{
	return ((struct keg_extra *)((char *)keg + EXTRA_OFFSET));
}

void
kruiser_uma_startup(vm_offset_t available)
{
	TUNABLE_BOOL_FETCH("security.kruiser.buffers", &cover_buffers);
	kruiser_start();
	kruiser_uma_startup_real(available);
}

/*
 * For a keg whose slabs were single pages.  They stay in the direct map while
 * memory allows, where they take no TLB entry and free(9) finds them fastest.
 */
static void *
pages_alloc(uma_zone_t zone __unused, vm_size_t size, int domain, uint8_t *flag,
    int wait)
{
	vm_page_t first;
	vm_paddr_t pa;

	*flag = UMA_SLAB_KERNEL;
	first = vm_page_alloc_noobj_contig_domain(domain,
	    malloc2vm_flags((wait & ~(M_WAITOK | M_NEVERFREED)) | M_NOWAIT) |
		VM_ALLOC_WIRED | VM_ALLOC_NORECLAIM,
	    atop(size), 0, ~(vm_paddr_t)0, PAGE_SIZE, 0, VM_MEMATTR_DEFAULT);
	if (first == NULL)
		return (
		    kmem_malloc_domainset(DOMAINSET_FIXED(domain), size, wait));
	pa = VM_PAGE_TO_PHYS(first);
	for (vm_size_t at = 0; at < size && (wait & M_NODUMP) == 0;
	    at += PAGE_SIZE)
		dump_add_page(pa + at);
	return ((void *)PHYS_TO_DMAP(pa));
}

static void
pages_free(void *memory, vm_size_t size, uint8_t flag)
{
	if (!VIRT_IN_DMAP((vm_offset_t)memory)) {
		kmem_free(memory, size);
		return;
	}
	for (vm_size_t at = 0; at < size; at += PAGE_SIZE)
		uma_small_free((char *)memory + at, PAGE_SIZE, flag);
}

/*
 * Many zones declare less alignment than they get.  A structure can need no
 * more than a cache line of that; a buffer for a device, all of it.
 */
static u_int
alignment_of(const struct uma_keg *keg)
{
	u_int declared = keg->uk_align + 1;
	u_int given = keg->uk_ipers == 1 ? PAGE_SIZE :
					   keg->uk_rsize & -keg->uk_rsize;

	if ((keg->uk_flags & UMA_ZONE_MALLOC) != 0)
		return (kruiser_malloc_alignment(keg->uk_size));
	if ((keg->uk_flags & (UMA_ZFLAG_INTERNAL | UMA_ZFLAG_BUCKET)) != 0)
		return (declared);
	if (given < MCLBYTES && (keg->uk_flags & UMA_ZONE_CONTIG) == 0)
		given = MIN(given, CACHE_LINE_SIZE);
	return (MAX(declared, given));
}

static const char *
why_not(const struct uma_keg *keg)
{
	u_int size = keg->uk_size;

	if (!kruiser_enabled)
		return ("security.kruiser.enabled is 0");
	if ((keg->uk_flags & (UMA_ZONE_NOTOUCH | UMA_ZONE_NOTPAGE)) != 0)
		return ("UMA may not touch its memory");
	if ((keg->uk_flags & UMA_ZONE_PCPU) != 0 &&
	    (size > PAGE_SIZE / 2 - 2 * KRUISER_CANARY_SIZE ||
		alignment_of(keg) >= PAGE_SIZE))
		return ("no room in a CPU's page");
	if (keg->uk_ppera > UINT16_MAX / 2)
		return ("no room in a slab");
	if (cover_buffers ||
	    (keg->uk_flags &
		(UMA_ZONE_MALLOC | UMA_ZFLAG_INTERNAL | UMA_ZFLAG_BUCKET)) != 0)
		return (NULL);

	/* The page allocator finds such a slab in a run of a power of 2. */
	if ((keg->uk_flags & UMA_ZONE_CONTIG) != 0 && size > PAGE_SIZE &&
	    atop(size) + 2 > roundup_pow_of_two((u_int)keg->uk_ppera))
		return ("buffers that would need longer runs of pages");
	if (size <= PAGE_SIZE && size == alignment_of(keg) &&
	    (size >= MCLBYTES || keg->uk_align + 1 >= MSIZE))
		return ("aligned buffers that would double in size");
	return (NULL);
}

static struct kruiser_needs
needs_of(const struct uma_keg *keg)
{
	uint32_t flags = keg->uk_flags;
	struct kruiser_needs needs = {
		.kn_size = roundup2(MAX(keg->uk_size, 1), KRUISER_CANARY_SIZE),
		.kn_alignment = alignment_of(keg),
		.kn_most = SLAB_MAX_SETSIZE,
	};

	/* The header of per-CPU objects is elsewhere, as FreeBSD has it. */
	if ((flags & UMA_ZONE_PCPU) == 0) {
		needs.kn_header = sizeof(struct uma_slab);
		needs.kn_per_64 = HEADER_BITS * BITSET_SIZE(64);
	}
	needs.kn_within_page = keg->uk_ppera == 1 ||
	    ((flags & UMA_ZONE_MALLOC) != 0 && keg->uk_size <= PAGE_SIZE);

	/* The VM system's own zones must not ask it for address space. */
	needs.kn_smallest = (flags & UMA_ZONE_PCPU) != 0 ||
	    (keg->uk_ppera == 1 ? flags &
			(UMA_ZONE_VM | UMA_ZFLAG_INTERNAL | UMA_ZFLAG_BUCKET) :
				  flags & UMA_ZONE_CONTIG) != 0;
	return (needs);
}

static void
lay_out(uma_keg_t keg)
{
	struct kruiser_needs needs = needs_of(keg);
	struct kruiser_layout layout = kruiser_choose_layout(&needs);

	KASSERT((keg->uk_flags & UMA_ZFLAG_OFFPAGE) != 0 ||
		ptoa(keg->uk_ppera) - keg->uk_pgoff ==
		    needs.kn_header +
			howmany(keg->uk_ipers, 64) * needs.kn_per_64,
	    ("kruiser: the header of %s has an unknown size", keg->uk_name));
	extra(keg)->lead = layout.kl_lead;
	extra(keg)->name = kruiser_name(keg->uk_name);
	keg->uk_rsize = layout.kl_stride;
	keg->uk_ipers = layout.kl_count;
	if ((keg->uk_flags & UMA_ZONE_PCPU) != 0)
		return;

	keg->uk_ppera = layout.kl_pages;
	keg->uk_pgoff = 0;
	keg->uk_flags &= ~UMA_ZFLAG_OFFPAGE;
	if (layout.kl_pages == 1) {
		keg->uk_allocf = uma_small_alloc;
		keg->uk_freef = uma_small_free;
		return;
	}
	keg->uk_flags |= UMA_ZFLAG_VTOSLAB;
	if (needs.kn_within_page) {
		keg->uk_allocf = pages_alloc;
		keg->uk_freef = pages_free;
	}
}

/* The keg has no slab yet, and its zone has still to inherit its flags. */
int
kruiser_keg_ctor(void *memory, int size, void *arg, int flags)
{
	uma_keg_t keg = memory;
	int error;

	error = kruiser_keg_ctor_real(memory, size, arg, flags);
	if (error == 0 && (extra(keg)->uncovered = why_not(keg)) == NULL)
		lay_out(keg);
	return (error);
}

/* Such memory may be a device's, which a scan must not read. */
void
kruiser_set_allocf(uma_zone_t zone, uma_alloc allocf)
{
	kruiser_set_allocf_real(zone, allocf);
	extra(zone->uz_keg)->uncovered = "it has its own page allocator";
}

const char *
kruiser_why_uncovered(const struct uma_zone *zone)
{
	if ((zone->uz_flags & UMA_ZFLAG_CACHE) != 0)
		return ("a cache of what another allocator owns");
	return (extra(zone->uz_keg)->uncovered);
}

void *
kruiser_slab_item(uma_slab_t slab, uma_keg_t keg, int index)
{
	return ((char *)slab_item(slab, keg, index) + extra(keg)->lead);
}

/*
 * vmm(4) frees pages from malloc(9) by their addresses in the direct map, which
 * are another name for the object if pages_alloc() could not stay there.
 */
static char *
own_address(uma_slab_t slab, uma_keg_t keg, void *item)
{
	vm_offset_t alias = (vm_offset_t)item, page = (vm_offset_t)slab;

	if (keg->uk_freef != pages_free || VIRT_IN_DMAP(page) ||
	    !VIRT_IN_DMAP(alias))
		return (item);
	for (u_int i = 0; i < keg->uk_ppera; i++, page += PAGE_SIZE) {
		if (pmap_kextract(page) == trunc_page(DMAP_TO_PHYS(alias)))
			return ((char *)page + alias % PAGE_SIZE);
	}
	panic("kruiser: %p is not in its slab of %s", item, keg->uk_name);
}

int
kruiser_slab_index(uma_slab_t slab, uma_keg_t keg, void *item)
{
	return (slab_item_index(slab, keg,
	    own_address(slab, keg, item) - extra(keg)->lead));
}

#ifdef INVARIANTS
void kruiser_check_free(uma_zone_t, uma_slab_t, void *);
__typeof(kruiser_check_free) kruiser_check_free_real;

void
kruiser_check_free(uma_zone_t zone, uma_slab_t slab, void *item)
{
	if (zone->uz_keg->uk_freef == pages_free)
		item = own_address(vtoslab((vm_offset_t)item), zone->uz_keg,
		    item);
	kruiser_check_free_real(zone, slab, item);
}
#endif

/* Each page of a per-CPU slab is laid out as a slab of its own. */
static __always_inline void
visit_slab(uma_keg_t keg, void *memory, bool made)
{
	u_int copies = (keg->uk_flags & UMA_ZONE_PCPU) != 0 ? keg->uk_ppera : 1;
	struct kruiser_span span = {
		.ks_first = (vm_offset_t)memory + extra(keg)->lead,
		.ks_size = roundup2(MAX(keg->uk_size, 1), KRUISER_CANARY_SIZE),
		.ks_stride = keg->uk_rsize,
		.ks_count = keg->uk_ipers,
		.ks_name = extra(keg)->name,
		.ks_flags = KRUISER_FRONT,
	};

	if (extra(keg)->uncovered != NULL)
		return;
	for (; copies > 0; copies--, span.ks_first += PAGE_SIZE) {
		if (made)
			kruiser_watch(&span);
		else
			kruiser_release(&span);
	}
}

void
kruiser_slab_made(uma_keg_t keg, void *memory)
{
	visit_slab(keg, memory, true);
}

/* Also for a slab that was never finished, whose pages are not live. */
void
kruiser_slab_going(uma_keg_t keg, void *memory)
{
	visit_slab(keg, memory, false);
}
