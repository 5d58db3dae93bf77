/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * malloc(9)'s size classes, and canaries for what is too large for them.
 *
 * FreeBSD aligns each request to the power of 2 that holds it, up to a page,
 * and busdma and drivers rely on that.  So each class is split in two. Requests
 * that leave room for a canary keep their stride, and only those that fill the
 * class take more.  The table is all that changes: malloc() and free() run the
 * same instructions.
 *
 * A larger allocation gets one more page, its tail, which starts with the
 * canary.  The rest of kern_malloc.c never learns of that page.
 */

#include "opt_vm.h"

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bitset.h>
#include <sys/domainset.h>
#include <sys/kernel.h>
#include <sys/limits.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/mutex.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/uma.h>
#include <vm/vm_extern.h>
#include <vm/vm_page.h>
#include <vm/uma_int.h>

#include <security/compat.h>
#include <security/kruiser/kruiser.h>

#ifndef MALLOC_DEBUG_MAXZONES
#define MALLOC_DEBUG_MAXZONES 1
#endif

/* FreeBSD's one class that is no power of 2, and the alignment that it has. */
#define ODD_CLASS     384
#define ODD_ALIGNMENT 128

/* An entry's size has 32 bits, so a longer object is reported by its end. */
#define LONGEST (1UL << 31)

#define CLASS(size) { size, "malloc-" #size }

/* In place of kmemzones.  malloc() looks sizes up in steps of 16 bytes. */
struct size_class {
	int size;
	const char *name;
	uma_zone_t zones[MALLOC_DEBUG_MAXZONES];
} kruiser_classes[] = { CLASS(16), CLASS(32), CLASS(48), CLASS(64), CLASS(112),
	CLASS(128), CLASS(240), CLASS(256), CLASS(368), CLASS(384), CLASS(496),
	CLASS(512), CLASS(1008), CLASS(1024), CLASS(2032), CLASS(2048),
	CLASS(4080), CLASS(4096), CLASS(8176), CLASS(8192), CLASS(12272),
	CLASS(16384), CLASS(24560), CLASS(32768), CLASS(49136), CLASS(65536),
	{ 0 } };
u_int kruiser_nclasses = nitems(kruiser_classes);

_Static_assert(nitems(kruiser_classes) < 32, "a type has a bit for each class");

/* libmemstat looks for these in a crash dump. */
__strong_reference(kruiser_classes, kmemzones);
__strong_reference(kruiser_nclasses, vm_malloc_zone_count);

u_long kruiser_large_covered, kruiser_large_uncovered;

int kruiser_class_sizes(SYSCTL_HANDLER_ARGS);
caddr_t kruiser_large(size_t, struct malloc_type *, struct domainset *, int);
__typeof(kruiser_large) kruiser_large_real;
__typeof(contigmalloc) kruiser_contig, kruiser_contig_real;
__typeof(contigmalloc_domainset) kruiser_contig_in, kruiser_contig_in_real;
__typeof(kmem_malloc_domainset) kruiser_kmem;
__typeof(kmem_alloc_contig) kruiser_kmem_contig;
__typeof(kmem_alloc_contig_domainset) kruiser_kmem_contig_in;
__typeof(kmem_free) kruiser_kmem_free;

/* Without canaries, the classes are FreeBSD's. */
static void
choose_classes(void *arg __unused)
{
	u_int kept = 0;

	if (kruiser_enabled)
		return;
	for (u_int i = 0; i < kruiser_nclasses; i++) {
		if (powerof2(kruiser_classes[i].size) ||
		    kruiser_classes[i].size == ODD_CLASS)
			kruiser_classes[kept++] = kruiser_classes[i];
	}
	kruiser_nclasses = kept;
}
SYSINIT(kruiser_classes, SI_SUB_KMEM, SI_ORDER_FIRST, choose_classes, NULL);

int
kruiser_class_sizes(SYSCTL_HANDLER_ARGS)
{
	int error = 0;

	for (u_int i = 0; error == 0 && i < kruiser_nclasses; i++)
		error = SYSCTL_OUT(req, &kruiser_classes[i].size, sizeof(int));
	return (error);
}

/* What FreeBSD gives a request of this size. */
u_int
kruiser_malloc_alignment(u_int size)
{
	if (size > rounddown_pow_of_two(ODD_CLASS) && size <= ODD_CLASS)
		return (ODD_ALIGNMENT);
	return (MIN(roundup_pow_of_two(size), PAGE_SIZE));
}

/* A tail's vm_page names this as its zone, and its object as its slab. */
static char tail_mark;

static bool
may_have_tail(vm_size_t size)
{
	return (kruiser_enabled && size > 0 && size < SSIZE_MAX);
}

static void *
mark_tail(void *object, vm_size_t size)
{
	if (object != NULL) {
		vsetzoneslab((vm_offset_t)object + round_page(size),
		    (uma_zone_t)&tail_mark, object);
		uma_total_inc(PAGE_SIZE);
	}
	return (object);
}

/* If there is none, the next page is another's, or is not mapped. */
static vm_page_t
find_tail(void *object, vm_size_t size)
{
	vm_paddr_t pa = pmap_extract(kernel_pmap, (vm_offset_t)object + size);
	vm_page_t page = pa != 0 ? PHYS_TO_VM_PAGE(pa) : NULL;

	return (page != NULL && page->plinks.uma.zone == &tail_mark &&
		    page->plinks.uma.slab == object ?
		page :
		NULL);
}

static struct kruiser_span
span_of(void *object, vm_size_t size)
{
	return ((struct kruiser_span){ .ks_first = (vm_offset_t)object + size -
		MIN(size, LONGEST),
	    .ks_size = MIN(size, LONGEST),
	    .ks_stride = PAGE_SIZE,
	    .ks_count = 1,
	    .ks_flags = KRUISER_LARGE });
}

static void *
watch(void *object, vm_size_t size, struct malloc_type *type)
{
	u_long *name = &type->ks_mti.mti_spare[0];
	struct kruiser_span span;

	if (object == NULL)
		return (NULL);
	size = round_page(size);
	if (!kruiser_enabled || find_tail(object, size) == NULL) {
		atomic_add_long(&kruiser_large_uncovered, 1);
		return (object);
	}
	if (*name == 0)
		*name = kruiser_name(type->ks_shortdesc);
	span = span_of(object, size);
	span.ks_name = *name;
	kruiser_watch(&span);
	atomic_add_long(&kruiser_large_covered, 1);
	return (object);
}

caddr_t
kruiser_large(size_t size, struct malloc_type *type, struct domainset *domains,
    int flags)
{
	return (
	    watch(kruiser_large_real(size, type, domains, flags), size, type));
}

void *
kruiser_contig(u_long size, struct malloc_type *type, int flags, vm_paddr_t low,
    vm_paddr_t high, u_long alignment, vm_paddr_t boundary)
{
	return (watch(kruiser_contig_real(size, type, flags, low, high,
			  alignment, boundary),
	    size, type));
}

void *
kruiser_contig_in(u_long size, struct malloc_type *type,
    struct domainset *domains, int flags, vm_paddr_t low, vm_paddr_t high,
    u_long alignment, vm_paddr_t boundary)
{
	return (watch(kruiser_contig_in_real(size, type, domains, flags, low,
			  high, alignment, boundary),
	    size, type));
}

void *
kruiser_kmem(struct domainset *domains, vm_size_t size, int flags)
{
	if (!may_have_tail(size))
		return (kmem_malloc_domainset(domains, size, flags));
	return (
	    mark_tail(kmem_malloc_domainset(domains, size + PAGE_SIZE, flags),
		size));
}

/*
 * The tail must be contiguous too.  It is left out where it would break a
 * superpage or the caller's boundary, or make the allocation fail.
 */
void *
kruiser_kmem_contig_in(struct domainset *domains, vm_size_t size, int flags,
    vm_paddr_t low, vm_paddr_t high, u_long alignment, vm_paddr_t boundary,
    vm_memattr_t memattr)
{
	vm_size_t longer = round_page(size) + PAGE_SIZE;
	void *object = NULL;

	if (may_have_tail(size) && alignment < NBPDR &&
	    (boundary == 0 || longer <= boundary))
		object = mark_tail(kmem_alloc_contig_domainset(domains, longer,
				       flags, low, high, alignment, boundary,
				       memattr),
		    size);
	if (object == NULL)
		object = kmem_alloc_contig_domainset(domains, size, flags, low,
		    high, alignment, boundary, memattr);
	return (object);
}

void *
kruiser_kmem_contig(vm_size_t size, int flags, vm_paddr_t low, vm_paddr_t high,
    u_long alignment, vm_paddr_t boundary, vm_memattr_t memattr)
{
	return (kruiser_kmem_contig_in(DOMAINSET_RR(), size, flags, low, high,
	    alignment, boundary, memattr));
}

void
kruiser_kmem_free(void *object, vm_size_t size)
{
	vm_page_t tail = kruiser_enabled ? find_tail(object, size) : NULL;
	struct kruiser_span span;

	if (tail != NULL) {
		span = span_of(object, size);
		kruiser_release(&span);
		tail->plinks.uma.zone = NULL;
		size += PAGE_SIZE;
		uma_total_dec(PAGE_SIZE);
	}
	atomic_subtract_long(tail != NULL ? &kruiser_large_covered :
					    &kruiser_large_uncovered,
	    1);
	kmem_free(object, size);
}
