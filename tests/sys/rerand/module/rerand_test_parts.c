/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * One of each kind of reference between a module's parts and the kernel.  Each
 * read of debug.rerand_parts gives the counters, one higher than the last time.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/jail.h>
#include <sys/kernel.h>
#include <sys/pcpu.h>
#include <sys/proc.h>
#include <sys/sysctl.h>

#include <x86/ifunc.h>

#include <net/vnet.h>

int rerand_test_hz(void);

/* Nothing takes these two's addresses away, so they move. */
static u_int moving_count;
static const char *const moving_names[] = { "zero", "one", "two" };

VNET_DEFINE_STATIC(u_int, vnet_count);
DPCPU_DEFINE_STATIC(u_int, cpu_count);

static int
resolved(void)
{
	return (1);
}

static int
unresolved(void)
{
	return (0);
}

DEFINE_IFUNC(static, int, chosen, (void))
{
	return (hz > 0 ? resolved : unresolved);
}

static int
sysctl_parts(SYSCTL_HANDLER_ARGS)
{
	char text[128];
	u_int in_vnet, on_cpu;

	CURVNET_SET(TD_TO_VNET(curthread));
	in_vnet = ++VNET(vnet_count);
	CURVNET_RESTORE();
	on_cpu = ++DPCPU_ID_GET(0, cpu_count);
	moving_count++;
	snprintf(text, sizeof(text), "%u %u %u %s ifunc=%d hz=%d", moving_count,
	    in_vnet, on_cpu, moving_names[moving_count % nitems(moving_names)],
	    chosen(), rerand_test_hz());
	return (SYSCTL_OUT_STR(req, text));
}
SYSCTL_PROC(_debug, OID_AUTO, rerand_parts,
    CTLTYPE_STRING | CTLFLAG_RD | CTLFLAG_NEEDGIANT, NULL, 0, sysctl_parts, "A",
    "Counters in each part of rerand_test");
