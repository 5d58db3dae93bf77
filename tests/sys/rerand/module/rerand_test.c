/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The sysctls of rerand_test.h.  They give away addresses, so only root may use
 * them, and the module is for tests alone.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kdb.h>
#include <sys/kernel.h>
#include <sys/module.h>
#include <sys/sdt.h>
#include <sys/sysctl.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include "rerand_test.h"

SDT_PROVIDER_DEFINE(rerand_test);
SDT_PROBE_DEFINE0(rerand_test, , , request);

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

enum {
	WHERE,
	SLEEP,
	SLEEPER,
	SLEEPER_STACK,
	BACKTRACE,
	KEEP,
	SPIN,
	LOAD,
	POINTER,
	COMPUTE,
	ENTRY,
	DIRECT
};

static __always_inline uint64_t
serve(int request, uint64_t argument)
{
	switch (request) {
	case WHERE:
		return (rerand_test_where());
	case SLEEP:
		return (sleep_inside());
	case SLEEPER:
		return (sleeper);
	case SLEEPER_STACK:
		return (sleeper_stack);
	case BACKTRACE:
		kdb_backtrace();
		return (0);
	case KEEP:
		atomic_store_64(&kept, rerand_test_where());
		return (0);
	case SPIN:
		return (spin(argument));
	case LOAD:
		return (*(volatile uint64_t *)argument);
	case POINTER:
		return ((uintptr_t)rerand_test_where);
	case COMPUTE:
		return (rerand_test_compute(argument));
	case ENTRY:
		return (page_entry(argument));
	default:
		return (page_entry(PHYS_TO_DMAP(argument)));
	}
}

/* Insisting on a new value makes sysctl(9) check for root. */
static int
sysctl_request(SYSCTL_HANDLER_ARGS)
{
	uint64_t value;
	int error;

	if (req->newptr == NULL)
		return (EINVAL);
	error = SYSCTL_IN(req, &value, sizeof(value));
	if (error != 0)
		return (error);
	SDT_PROBE0(rerand_test, , , request);
	value = serve(arg2, value);
	return (SYSCTL_OUT(req, &value, sizeof(value)));
}

static SYSCTL_NODE(_debug, OID_AUTO, rerand_test, CTLFLAG_RD | CTLFLAG_MPSAFE,
    NULL, "Tests of moving modules");

#define REQUEST(name, number)                                               \
	SYSCTL_PROC(_debug_rerand_test, OID_AUTO, name,                     \
	    CTLTYPE_U64 | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, \
	    number, sysctl_request, "QU", "See rerand_test.h")

REQUEST(where, WHERE);
REQUEST(sleep, SLEEP);
REQUEST(sleeper, SLEEPER);
REQUEST(sleeper_stack, SLEEPER_STACK);
REQUEST(backtrace, BACKTRACE);
REQUEST(keep, KEEP);
REQUEST(spin, SPIN);
REQUEST(load, LOAD);
REQUEST(pointer, POINTER);
REQUEST(compute, COMPUTE);
REQUEST(entry, ENTRY);
REQUEST(direct, DIRECT);

static int
handle_event(module_t module __unused, int event, void *arg __unused)
{
	return (event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP);
}

static moduledata_t rerand_test_module = { "rerand_test", handle_event, NULL };
DECLARE_MODULE(rerand_test, rerand_test_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
