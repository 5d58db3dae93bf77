/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Takes charge of a movable module when the linker has relocated it, and lets
 * go of it before the linker frees it.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/linker.h>
#include <sys/lock.h>
#include <sys/pcpu.h>
#include <sys/proc.h>

#include <vm/vm.h>
#include <vm/pmap.h>

#include <security/cfi/cfi.h>
#include <security/compat.h>
#include <security/rerand/rerand_image.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

_Static_assert(RERAND_PAGE_SIZE == PAGE_SIZE, "modules are padded to pages");

/* How long unloading waits for calls that are on their way out. */
#define DRAIN_MS 1000

MALLOC_DEFINE(M_RERAND, "rerand", "movable modules");

struct sx rerand_lock;
SX_SYSINIT(rerand, &rerand_lock, "rerand");
struct rerand_module_list rerand_modules = TAILQ_HEAD_INITIALIZER(
    rerand_modules);

/*
 * The movable modules, newest first, for backtraces.  One may be taken in an
 * NMI, a probe or the debugger, so it takes no lock, calls nothing of
 * FreeBSD's, and is only counted while it walks the list.  The kernel linker's
 * lock covers changes.
 */
static struct rerand_module *published;
static u_int walkers;

/*
 * Spares most searches the list.  Addresses are hashed by the granule.  A
 * bucket counts the mappings that touch it, and its hint is the last one's
 * module.
 */
#define GRANULE_SHIFT 24
#define BUCKETS	      4096
static u_int bucket_mappings[BUCKETS];
static uintptr_t bucket_hints[BUCKETS];

static int
protect(const struct rerand_module *rm, vm_prot_t prot)
{
	int error;

	error = rerand_link_protect(rm->rm_file, (vm_offset_t)rm->rm_image,
	    PAGE_SIZE, prot);
	if (error == 0)
		error = rerand_link_protect(rm->rm_file, rm->rm_start,
		    rm->rm_size, prot);
	return (error);
}

static struct rerand_module *
module_alloc(const struct linker_file *lf)
{
	struct rerand_module *rm;
	char *suffix;

	rm = malloc(sizeof(*rm), M_RERAND, M_WAITOK | M_ZERO);
	rm->rm_file = lf;
	strlcpy(rm->rm_status.rs_name, lf->filename, RERAND_NAME_SIZE);
	suffix = strrchr(rm->rm_status.rs_name, '.');
	if (suffix != NULL && strcmp(suffix, ".ko") == 0)
		*suffix = '\0';
	rm->rm_status.rs_period_ms = RERAND_PERIOD_DEFAULT;
	return (rm);
}

static struct rerand_module *
module_create(const struct linker_file *lf, const struct rerand_image *image,
    vm_size_t size)
{
	struct rerand_module *rm;

	rm = module_alloc(lf);
	rm->rm_image = image;
	rm->rm_start = image->ri_parts[RERAND_TEXT].re_start;
	rm->rm_size = size;
	rm->rm_status.rs_entropy_bits = rerand_space_entropy(size);
	rerand_mapping_init(rm);

	rerand_refs_create(image);
	return (rm);
}

static void
module_destroy(struct rerand_module *rm)
{
	sx_xlock(&rerand_lock);
	rerand_stacks_lend(rm, false);
	rerand_mapping_fini(rm);
	sx_xunlock(&rerand_lock);

	/* The linker is about to free these pages, whatever happens here. */
	if (protect(rm, VM_PROT_RW) != 0)
		panic("rerand: %s: cannot restore the direct map",
		    rm->rm_status.rs_name);
	rerand_refs_destroy(rm->rm_image->ri_refs);
	free(rm, M_RERAND);
}

/* Lists a module that cannot move, if it says why. */
static void
list_pinned(struct linker_file *lf)
{
	struct rerand_module *rm;
	const char *reason, *end;

	if (linker_file_lookup_set(lf, RERAND_PINNED_SET, &reason, &end,
		NULL) != 0)
		return;
	rm = module_alloc(lf);
	snprintf(rm->rm_status.rs_reason, RERAND_REASON_SIZE, "%.*s",
	    (int)(end - reason), reason);
	if (rerand_space_contains((vm_offset_t)lf->address))
		rm->rm_status.rs_entropy_bits = rerand_space_entropy(lf->size);
	sx_xlock(&rerand_lock);
	TAILQ_INSERT_TAIL(&rerand_modules, rm, rm_link);
	if (rerand_later_period(rm->rm_status.rs_name) != 0)
		printf("rerand: %s: cannot move: %s\n", rm->rm_status.rs_name,
		    rm->rm_status.rs_reason);
	sx_xunlock(&rerand_lock);
}

static void
publish(struct rerand_module *rm)
{
	rm->rm_older = published;

	/* Pairs with a walker's loads, each of which depends on the last. */
	atomic_thread_fence_rel();
	atomic_store_ptr(&published, rm);
}

static void
withdraw(const struct rerand_module *rm)
{
	struct rerand_module **link;

	for (link = &published; *link != rm;)
		link = &(*link)->rm_older;
	atomic_store_ptr(link, rm->rm_older);
	for (u_int i = 0; i < BUCKETS; i++)
		atomic_cmpset_ptr(&bucket_hints[i], (uintptr_t)rm, 0);

	/* Either a walker is counted by now, or it will not find rm. */
	atomic_thread_fence_seq_cst();
	while (atomic_load_acq_int(&walkers) != 0)
		pause_sbt("rerand", SBT_1MS, 0, 0);
}

static void
enlist(struct rerand_module *rm)
{
	uint32_t period = rerand_later_period(rm->rm_status.rs_name);

	if (period == 0)
		period = rerand_later_period("");
	TAILQ_INSERT_TAIL(&rerand_modules, rm, rm_link);
	publish(rm);
	if (period != 0) {
		rm->rm_status.rs_enabled = true;
		rm->rm_status.rs_period_ms = period;
	}
	if (period != 0 || rm->rm_guessable)
		rerand_schedule(rm);
}

static int
refuse(const struct linker_file *lf, int error, const char *reason)
{
	printf("rerand: %s: %s\n", lf->filename, reason);
	return (error);
}

int
rerand_load(struct linker_file *lf)
{
	const struct rerand_image *image;
	struct rerand_extent page;
	struct rerand_module *rm;
	vm_size_t size;
	int error;

	if (linker_file_lookup_set(lf, RERAND_IMAGE_SET, &image, NULL, NULL) !=
	    0) {
		list_pinned(lf);
		return (0);
	}
	page = (struct rerand_extent){ (uintptr_t)image, PAGE_SIZE };
	if (!rerand_is_whole_pages(page, (uintptr_t)lf->address, lf->size) ||
	    image->ri_version != RERAND_FORMAT_VERSION)
		return (refuse(lf, ENOEXEC,
		    "built by another version of cfi-tables; rebuild it"));
	size = rerand_movable_size(image, (uintptr_t)lf->address, lf->size);
	if (size == 0)
		return (refuse(lf, ENOEXEC,
		    "its sections were rearranged after linking; rebuild it"));

	rm = module_create(lf, image, size);
	error = protect(rm, VM_PROT_READ);
	sx_xlock(&rerand_lock);
	if (error == 0)
		error = rerand_mapping_create(rm, M_WAITOK);
	if (error == 0)
		enlist(rm);
	sx_xunlock(&rerand_lock);
	rerand_scrub_stack();
	if (error != 0) {
		module_destroy(rm);
		return (refuse(lf, error, "no memory to map its movable part"));
	}
	return (0);
}

static bool
is_idle(const struct rerand_module *rm)
{
	u_int slot;

	for (slot = 0; slot < rm->rm_nslots; slot++) {
		if (!rerand_refs_idle(rm->rm_image->ri_refs, slot))
			return (false);
	}
	return (true);
}

void
rerand_unload(struct linker_file *lf)
{
	struct rerand_module *rm;
	int waited;

	sx_xlock(&rerand_lock);
	TAILQ_FOREACH (rm, &rerand_modules, rm_link) {
		if (rm->rm_file == lf) {
			TAILQ_REMOVE(&rerand_modules, rm, rm_link);
			rerand_unschedule(rm);
			break;
		}
	}
	sx_xunlock(&rerand_lock);
	if (rm == NULL || rm->rm_image == NULL) {
		free(rm, M_RERAND);
		return;
	}

	/*
	 * The module has agreed that nothing runs in it any more, but a call
	 * that has just told it so may still be returning.  The wait is bounded
	 * because a module may have left a thread of its own asleep.
	 */
	for (waited = 0; waited < DRAIN_MS && !is_idle(rm); waited++)
		pause_sbt("rerand", SBT_1MS, 0, 0);
	withdraw(rm);
	module_destroy(rm);
}

void
rerand_index(const struct rerand_module *rm, vm_offset_t start, bool mapped)
{
	u_long last = (start + rm->rm_size - 1) >> GRANULE_SHIFT;

	sx_assert(&rerand_lock, SA_XLOCKED);
	for (u_long i = start >> GRANULE_SHIFT; i <= last; i++) {
		atomic_add_int(&bucket_mappings[i % BUCKETS], mapped ? 1 : -1);
		if (mapped)
			atomic_store_rel_ptr(&bucket_hints[i % BUCKETS],
			    (uintptr_t)rm);
	}
}

static __always_inline bool
translate(const struct rerand_module *rm, uintptr_t *address, u_int *slotp)
{
	uintptr_t displacement;
	u_int slot = atomic_load_acq_int(&rm->rm_image->ri_refs->rr_current);
	u_int slots = atomic_load_acq_int(&rm->rm_nslots);

	/* Most addresses are in the current mapping. */
	for (u_int left = slots; left > 0; left--, slot++) {
		if (slot == slots)
			slot = 0;
		displacement = atomic_load_long(rerand_displacement(rm, slot));
		if (displacement != 0 &&
		    *address - displacement - rm->rm_start < rm->rm_size) {
			*address -= displacement;
			*slotp = slot;
			return (true);
		}
	}
	return (false);
}

/* If the address is in a mapping, changes it to its fixed equivalent. */
static const struct rerand_module *
rerand_search(uintptr_t *address, u_int *slotp)
{
	const struct rerand_module *rm;
	u_int bucket = (*address >> GRANULE_SHIFT) % BUCKETS;

	if (!rerand_space_contains(*address) ||
	    atomic_load_int(&bucket_mappings[bucket]) == 0)
		return (NULL);
	atomic_add_int(&walkers, 1);

	/* Pairs with the fence in withdraw(). */
	atomic_thread_fence_seq_cst();
	rm = (const void *)atomic_load_acq_ptr(&bucket_hints[bucket]);
	if (rm == NULL || !translate(rm, address, slotp)) {
		rm = atomic_load_ptr(&published);
		while (rm != NULL && !translate(rm, address, slotp))
			rm = atomic_load_ptr(&rm->rm_older);
	}
	atomic_subtract_rel_int(&walkers, 1);
	return (rm);
}

const struct rerand_module *
rerand_locate(uintptr_t address, u_int *slot)
{
	return (rerand_search(&address, slot));
}

/*
 * Translates an address in any mapping of a module to that of the same byte
 * beside the fixed part, which has a symbol.  Others are unchanged.
 */
uintptr_t
rerand_fixed_address(uintptr_t address)
{
	u_int slot;

	rerand_search(&address, &slot);
	return (address);
}
