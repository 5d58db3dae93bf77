/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Correct use of the allocators, at random, from a seed that is written to
 * debug.kruiser_test.churn.  Every object is filled to its last byte, and must
 * be aligned as FreeBSD aligns it and keep its contents.
 */

#include <security/compat.h>

#include "kruiser_test.h"

#include <sys/mbuf.h>
#include <sys/pcpu.h>
#include <sys/proc.h>
#include <sys/smp.h>

#define HELD  256
#define STEPS 1024

struct churn {
	uint64_t random;
	int error;
	struct held {
		u_char *object;
		size_t size;
		bool contiguous;
	} held[HELD];
};

static uint32_t
below(struct churn *churn, uint32_t bound)
{
	churn->random = churn->random * 6364136223846793005 + 1;
	return ((churn->random >> 32) * bound >> 32);
}

/* As often just by a power of 2, where classes end, as anywhere else. */
static size_t
some_size(struct churn *churn, u_int most_bits)
{
	size_t power = 16 << below(churn, most_bits - 3);

	return (below(churn, 2) ? 1 + below(churn, power) :
				  power + 1 - below(churn, MIN(power, 19)));
}

static void
expect(struct churn *churn, bool holds, const char *what, void *object,
    size_t size)
{
	if (!holds && churn->error == 0) {
		printf("kruiser_test: %p of %zu bytes %s\n", object, size,
		    what);
		churn->error = EDOOFUS;
	}
}

static void
expect_place(struct churn *churn, void *object, size_t size, size_t alignment,
    bool within_page)
{
	uintptr_t at = (uintptr_t)object;

	expect(churn, at % MIN(alignment, PAGE_SIZE) == 0, "is misaligned",
	    object, size);
	expect(churn, !within_page || at % PAGE_SIZE + size <= PAGE_SIZE,
	    "crosses a page", object, size);
}

static void
step_malloc(struct churn *churn)
{
	struct held *held = &churn->held[below(churn, HELD)];
	size_t size = some_size(churn, below(churn, 8) == 0 ? 18 : 12);
	size_t alignment = size > 256 && size <= 384 ? 128 :
						       roundup_pow_of_two(size);
	u_char mark = held - churn->held, *object;
	u_int way = below(churn, 32);

	if (held->object != NULL)
		expect(churn,
		    held->object[0] == mark &&
			held->object[held->size - 1] == mark,
		    "was overwritten", held->object, held->size);
	if (way < 4 && !held->contiguous) {
		object = reallocf(held->object, size, M_KRUISER_TEST, M_NOWAIT);
		alignment = 16;
	} else {
		if (way % 2 == 0)
			free(held->object, M_KRUISER_TEST);
		else
			zfree(held->object, M_KRUISER_TEST);
		if (way == 4 || way == 5) {
			alignment = PAGE_SIZE;
			object = contigmalloc(size, M_KRUISER_TEST, M_NOWAIT, 0,
			    ~(vm_paddr_t)0, PAGE_SIZE,
			    way == 4 ? 0 :
				       roundup_pow_of_two(round_page(size)));
		} else if (way == 6) {
			alignment = PAGE_SIZE;
			object = malloc_exec(size, M_KRUISER_TEST, M_NOWAIT);
		} else if (way < 10) {
			alignment = 1 << below(churn, PAGE_SHIFT + 1);
			object = malloc_aligned(size, alignment, M_KRUISER_TEST,
			    M_NOWAIT);
		} else
			object = malloc(size, M_KRUISER_TEST,
			    way < 16 ? M_WAITOK : M_NOWAIT | M_ZERO);
	}
	*held = (struct held){ object, malloc_usable_size(object),
		way == 4 || way == 5 };
	if (object == NULL)
		return;
	expect(churn, held->size >= size, "is too small", object, size);
	expect_place(churn, object, size, MAX(alignment, 16),
	    size <= PAGE_SIZE);
	memset(object, mark, held->size);
}

static void
step_zone(struct churn *churn)
{
	static const uint32_t flags[] = { 0, UMA_ZONE_ZINIT, UMA_ZONE_NOBUCKET,
		UMA_ZONE_VM, UMA_ZONE_CONTIG, UMA_ZONE_PCPU };
	uint32_t flag = flags[below(churn, nitems(flags))];
	size_t size = some_size(churn, flag == UMA_ZONE_PCPU ? 10 : 14);
	size_t alignment = 1 << below(churn, 10), implied = size & -size;
	void *objects[32];
	uma_zone_t zone;

	zone = uma_zcreate("kruiser_churn", size, NULL, NULL, NULL, NULL,
	    alignment - 1, flag);
	alignment = MAX(alignment,
	    implied >= MCLBYTES ? implied : MIN(implied, CACHE_LINE_SIZE));
	for (u_int i = 0; i < nitems(objects); i++) {
		if (flag == UMA_ZONE_PCPU)
			objects[i] = uma_zalloc_pcpu(zone, M_NOWAIT | M_ZERO);
		else if ((objects[i] = uma_zalloc(zone, M_NOWAIT)) != NULL) {
			expect_place(churn, objects[i], size, alignment,
			    size <= PAGE_SIZE && powerof2(size));
			memset(objects[i], i, size);
		}
	}
	for (u_int i = 0; i < nitems(objects); i++) {
		if (flag == UMA_ZONE_PCPU)
			uma_zfree_pcpu(zone, objects[i]);
		else
			uma_zfree(zone, objects[i]);
	}
	uma_zdestroy(zone);
}

static void
step_mbuf(struct churn *churn)
{
	static const int sizes[] = { MCLBYTES, MJUMPAGESIZE, MJUM9BYTES,
		MJUM16BYTES };
	int size = sizes[below(churn, nitems(sizes))];
	struct mbuf *m;

	if ((m = m_getjcl(M_NOWAIT, MT_DATA, 0, size)) == NULL)
		return;
	expect_place(churn, m, MSIZE, MSIZE, true);
	expect_place(churn, m->m_data, size,
	    size == MCLBYTES ? size : PAGE_SIZE, size <= PAGE_SIZE);
	memset(m->m_data, 0, size);
	m_free(m);
}

static int
sysctl_churn(SYSCTL_HANDLER_ARGS)
{
	struct churn *churn;
	int error, seed = 0;

	error = sysctl_handle_int(oidp, &seed, 0, req);
	if (error != 0 || req->newptr == NULL)
		return (error);
	churn = malloc(sizeof(*churn), M_TEMP, M_WAITOK | M_ZERO);
	churn->random = seed;
	for (u_int i = 0; i < STEPS; i++) {
		step_malloc(churn);
		if (i % 16 == 0)
			step_mbuf(churn);
		if (i % 128 == 0)
			step_zone(churn);
		maybe_yield();
	}
	for (u_int i = 0; i < HELD; i++)
		free(churn->held[i].object, M_KRUISER_TEST);
	error = churn->error;
	free(churn, M_TEMP);
	return (error);
}
SYSCTL_PROC(_debug_kruiser_test, OID_AUTO, churn,
    CTLTYPE_INT | CTLFLAG_RW | CTLFLAG_MPSAFE, NULL, 0, sysctl_churn, "I",
    "Allocate and free at random, from this seed");
