/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The requests of rerand_test.h.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kdb.h>
#include <sys/sdt.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include "../request.h"
#include "rerand_test.h"

TEST_MODULE(rerand_test, );

SDT_PROVIDER_DEFINE(rerand_test);
SDT_PROBE_DEFINE0(rerand_test, , , request);

/* A static function of kern_module.c. */
int modevent_nop(module_t, int, void *);

static uint64_t kept, sleeper, sleeper_stack;

static __noinline uint64_t
sleep_inside(void)
{
	char channel;

	sleeper_stack = (uintptr_t)&channel;
	sleeper = rerand_test_where();
	tsleep(&channel, PCATCH | PNOLOCK, "rrtest", 0);
	sleeper = 0;
	return (rerand_test_where());
}

static __noinline uint64_t
spin(int duration)
{
	uint64_t turns;
	int start;

	start = ticks;
	for (turns = 0; ticks - start < duration;)
		turns++;
	return (turns);
}

static uint64_t
page_entry(uint64_t address)
{
	uint64_t entries[5];
	int count;

	pmap_get_mapping(kernel_pmap, address, entries, &count);
	if ((entries[count - 1] & X86_PG_V) == 0)
		return (0);
	return ((entries[count - 1] & ~PG_FRAME) |
	    trunc_page(pmap_kextract(address)));
}

REQUEST(rerand_test, where)
{
	return (rerand_test_where());
}

REQUEST(rerand_test, sleep)
{
	return (sleep_inside());
}

REQUEST(rerand_test, sleeper)
{
	return (sleeper);
}

REQUEST(rerand_test, sleeper_stack)
{
	return (sleeper_stack);
}

REQUEST(rerand_test, backtrace)
{
	kdb_backtrace();
	return (0);
}

REQUEST(rerand_test, keep)
{
	atomic_store_64(&kept, rerand_test_where());
	return (0);
}

REQUEST(rerand_test, spin)
{
	return (spin(argument));
}

REQUEST(rerand_test, load)
{
	return (*(volatile uint64_t *)argument);
}

REQUEST(rerand_test, pointer)
{
	return ((uintptr_t)rerand_test_where);
}

REQUEST(rerand_test, compute)
{
	SDT_PROBE0(rerand_test, , , request);
	return (rerand_test_compute(argument));
}

REQUEST(rerand_test, entry)
{
	return (page_entry(argument));
}

REQUEST(rerand_test, direct)
{
	return (page_entry(PHYS_TO_DMAP(argument)));
}

REQUEST(rerand_test, kernel_static)
{
	return (modevent_nop(NULL, MOD_UNLOAD, NULL) == EBUSY);
}
