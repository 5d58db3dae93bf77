/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Writes past objects, but only over canaries, padding and its own objects:
 *
 *	sysctl debug.kruiser_test.overflow="KIND SIZE LENGTH FATE"
 *
 * KIND is malloc, contig, exec or zone.  LENGTH bytes are written after the
 *slot of a request for SIZE; in a zone, a negative one writes before the first.
 * FATE is keep, until the next request; free, with the zone if there is one; or
 * again, which tries to add the object's page to the heap once more.
 */

#include "kruiser_test.h"

#include <sys/module.h>
#include <sys/sx.h>

#define FILLER	   'A'
#define CANDIDATES 512
#define MOST_BYTES (8 << 20)

MALLOC_DEFINE(M_KRUISER_TEST, "kruiser_test", "Objects of Kruiser's tests");
SYSCTL_NODE(_debug, OID_AUTO, kruiser_test, CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,
    "Kruiser's tests");

static char *object;
static uma_zone_t zone;
static u_long address;
static bool neighbour_hit;
SYSCTL_ULONG(_debug_kruiser_test, OID_AUTO, object, CTLFLAG_RD, &address, 0,
    "The last object that was overrun");
SYSCTL_BOOL(_debug_kruiser_test, OID_AUTO, neighbour_hit, CTLFLAG_RD,
    &neighbour_hit, 0, "The next object's first byte changed");

static struct sx lock;
SX_SYSINIT(kruiser_test, &lock, "kruiser_test");

static void
let_go(void)
{
	if (zone != NULL) {
		uma_zfree(zone, object);
		uma_zdestroy(zone);
	} else
		free(object, M_KRUISER_TEST);
	zone = NULL;
	object = NULL;
}

static char *
allocate(const char *kind, size_t size)
{
	if (strcmp(kind, "malloc") == 0)
		return (malloc(size, M_KRUISER_TEST, M_WAITOK | M_ZERO));
	if (strcmp(kind, "exec") == 0)
		return (malloc_exec(size, M_KRUISER_TEST, M_WAITOK | M_ZERO));
	if (strcmp(kind, "contig") == 0)
		return (contigmalloc(size, M_KRUISER_TEST, M_WAITOK | M_ZERO, 0,
		    ~(vm_paddr_t)0, PAGE_SIZE, 0));
	return (NULL);
}

/* Not every release's malloc_usable_size() knows contigmalloc(). */
static size_t
usable_size(const char *kind, const char *memory, size_t size)
{
	if (strcmp(kind, "contig") == 0)
		return (round_page(size));
	return (malloc_usable_size(memory));
}

/*
 * With canaries, the place must have an intact one.  Without, it must be the
 * start of another object of ours, which is returned through next.
 */
static bool
is_safe(char *end, char **objects, u_int count, char **next)
{
	if (kruiser_enabled)
		return (pmap_extract(kernel_pmap, (vm_offset_t)end) != 0 &&
		    (*end & 0xc0) == 0x80);
	for (u_int i = 0; i < count; i++) {
		if ((*next = objects[i]) == end)
			return (true);
	}
	return (false);
}

/* Each class has at least 16 bytes before its next object, with the canary. */
static int
overrun_malloc(const char *kind, size_t size, int length)
{
	u_int count = 0, most = MIN(CANDIDATES, MOST_BYTES / size);
	char **objects, *end, *next = NULL;

	if (length < 0 || length > MINALLOCSIZE * 2)
		return (EINVAL);
	objects = mallocarray(most, sizeof(*objects), M_TEMP, M_WAITOK);
	while (count < most && (objects[count] = allocate(kind, size)) != NULL)
		count++;
	for (u_int i = 0; i < count && object == NULL; i++) {
		end = objects[i] + usable_size(kind, objects[i], size);
		if (!is_safe(end, objects, count, &next))
			continue;
		object = objects[i];
		memset(end, FILLER, length);
		neighbour_hit = next != NULL && *next == FILLER;
	}
	while (count-- > 0) {
		if (objects[count] != object)
			free(objects[count], M_KRUISER_TEST);
	}
	free(objects, M_TEMP);
	return (object != NULL ? 0 : ENOSPC);
}

/* With no buckets, the first object is the first of its slab. */
static int
overrun_zone(size_t size, int length)
{
	uma_keg_t keg;

	zone = uma_zcreate("kruiser_test", size, NULL, NULL, NULL, NULL,
	    UMA_ALIGN_PTR, UMA_ZONE_NOBUCKET | UMA_ZONE_ZINIT);
	keg = zone->uz_keg;
	object = uma_zalloc(zone, M_WAITOK);
	if (length < 0 && kruiser_enabled &&
	    length >= -(int)KRUISER_CANARY_SIZE)
		memset(object + length, FILLER, -length);
	else if (length >= 0 && length <= (keg->uk_ipers - 1) * keg->uk_rsize) {
		memset(object + size, FILLER, length);
		neighbour_hit = length > 0 && object[keg->uk_rsize] == FILLER;
	} else
		return (EINVAL);
	return (0);
}

/* Were that allowed, it would mend the canary. */
static int
add_again(size_t size)
{
	struct kruiser_span span = { .ks_first = (vm_offset_t)object,
		.ks_size = size,
		.ks_stride = PAGE_SIZE,
		.ks_count = 1 };

	if (zone == NULL || !kruiser_enabled)
		return (EINVAL);
	return (kruiser_watch(&span) || object[size] != FILLER ? 0 : EEXIST);
}

static int
sysctl_overflow(SYSCTL_HANDLER_ARGS)
{
	char fate[8], kind[8], text[64] = "";
	int error, length, size;

	error = sysctl_handle_string(oidp, text, sizeof(text), req);
	if (error != 0 || req->newptr == NULL)
		return (error);
	if (sscanf(text, "%7s %d %d %7s", kind, &size, &length, fate) != 4 ||
	    size < 1 || size > MOST_BYTES / 2)
		return (EINVAL);

	sx_xlock(&lock);
	let_go();
	neighbour_hit = false;
	error = strcmp(kind, "zone") == 0 ? overrun_zone(size, length) :
					    overrun_malloc(kind, size, length);
	address = (u_long)object;
	if (error == 0 && strcmp(fate, "again") == 0)
		error = add_again(size);
	else if (strcmp(fate, "free") == 0)
		let_go();
	sx_xunlock(&lock);
	return (error);
}
SYSCTL_PROC(_debug_kruiser_test, OID_AUTO, overflow,
    CTLTYPE_STRING | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, sysctl_overflow, "A",
    "Overrun an object: KIND SIZE LENGTH FATE");

static int
event(module_t module __unused, int type, void *arg __unused)
{
	if (type == MOD_UNLOAD)
		let_go();
	return (type == MOD_LOAD || type == MOD_UNLOAD ? 0 : EOPNOTSUPP);
}

static moduledata_t module = { "kruiser_test", event, NULL };
DECLARE_MODULE(kruiser_test, module, SI_SUB_DRIVERS, SI_ORDER_ANY);
