/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A structure of function pointers, one of which root can overwrite, and
 * sysctls that call through them.  Never load this on a machine that matters.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/lock.h>
#include <sys/module.h>
#include <sys/sx.h>
#include <sys/sysctl.h>
#include <sys/timetc.h>

#include "cfi_test.h"

#ifdef CFI_TABLES
#include <security/cfi/cfi.h>
#else
#define cfi_expect_violation(image)
#endif

int cfi_test_legal(void);
long cfi_test_other_type(const char *);

/* Not static, so that the compiler cannot know what it holds. */
struct cfi_test_victim cfi_test_victim = { cfi_test_legal, cfi_test_other_field,
	cfi_test_other_type, strtol };

int (*cfi_test_peer_hook)(void);
static int (*private_hook)(void) = cfi_test_legal;

static struct sx call_lock;
SX_SYSINIT(cfi_test, &call_lock, "cfi_test");

SYSCTL_NODE(_debug, OID_AUTO, cfi_test, CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,
    "Tests of control-flow integrity");

/* In assembly, so that its middle is at a known place and safe to enter. */
__attribute__((naked)) int
cfi_test_legal(void)
{
	__asm__("movl %0, %%eax; jmp 1f; movl %1, %%eax; 1: ret"
	    :
	    : "i"(CFI_TEST_LEGAL), "i"(CFI_TEST_MIDDLE));
}

int
cfi_test_other_field(void)
{
	return (CFI_TEST_OTHER_FIELD);
}

long
cfi_test_other_type(const char *text __unused)
{
	return (CFI_TEST_OTHER_TYPE);
}

/* The bytes come straight from user space, where no analysis can follow. */
static int
sysctl_overwrite(SYSCTL_HANDLER_ARGS)
{
	if (req->newptr == NULL)
		return (0);
	if (req->newlen != sizeof(cfi_test_victim.handler))
		return (EINVAL);
	return (copyin(req->newptr,
	    arg2 ? &private_hook : &cfi_test_victim.handler, req->newlen));
}
SYSCTL_PROC(_debug_cfi_test, OID_AUTO, overwrite,
    CTLTYPE_U64 | CTLFLAG_WR | CTLFLAG_MPSAFE, NULL, 0, sysctl_overwrite, "QU",
    "Overwrite the handler with an address");
SYSCTL_PROC(_debug_cfi_test, OID_AUTO, overwrite_private,
    CTLTYPE_U64 | CTLFLAG_WR | CTLFLAG_MPSAFE, NULL, 1, sysctl_overwrite, "QU",
    "Overwrite a pointer that no other module can name");

/* A stopped call ends this thread, and leaves the arrival as it was. */
static void
call_thread(void *arg)
{
	struct cfi_test_site *site = arg;

	/* Wait until our creator sleeps, so that it cannot miss our exit. */
	sx_xlock(&call_lock);
	sx_xunlock(&call_lock);

	cfi_expect_violation(site->image);
	site->arrival = site->call();
	cfi_expect_violation(NULL);
	kthread_exit();
}

int
cfi_test_sysctl_site(SYSCTL_HANDLER_ARGS)
{
	struct cfi_test_site site = *(struct cfi_test_site *)arg1;
	struct thread *td;
	int error;

	sx_xlock(&call_lock);
	error = kthread_add(call_thread, &site, NULL, &td, 0, 0, "cfi_test");
	if (error == 0)
		error = sx_sleep(td, &call_lock, 0, "cfitest", 0);
	sx_xunlock(&call_lock);
	return (error != 0 ?
		error :
		SYSCTL_OUT(req, &site.arrival, sizeof(site.arrival)));
}

/* Two sites with one set, so that a test can exempt one alone. */
static int
cfi_test_first_site(void)
{
	return (cfi_test_victim.handler());
}
CFI_TEST_SITE(call, cfi_test_first_site);

static int
cfi_test_second_site(void)
{
	return (cfi_test_victim.handler());
}
CFI_TEST_SITE(call_second, cfi_test_second_site);

static int
cfi_test_private_site(void)
{
	return (private_hook());
}
CFI_TEST_SITE(call_private, cfi_test_private_site);

static int
sysctl_trigger(SYSCTL_HANDLER_ARGS)
{
	if (req->newptr == NULL)
		return (0);
	printf("cfi_test: the call arrived at %d\n", cfi_test_victim.handler());
	return (0);
}
SYSCTL_PROC(_debug_cfi_test, OID_AUTO, trigger,
    CTLTYPE_INT | CTLFLAG_WR | CTLFLAG_MPSAFE, NULL, 0, sysctl_trigger, "I",
    "Call the handler with no recovery: a stray one panics");

/* Each stray target is a legal one of some other site. */
static int
sysctl_call_others(SYSCTL_HANDLER_ARGS)
{
	int arrivals[] = { cfi_test_victim.other_field(),
		cfi_test_victim.other_type("") };

	return (SYSCTL_OUT(req, arrivals, sizeof(arrivals)));
}
SYSCTL_PROC(_debug_cfi_test, OID_AUTO, call_others,
    CTLTYPE_INT | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_call_others, "I", "Call through the other two fields");

/* Through a pointer that the kernel made, and one that this module did. */
static int
sysctl_call_kernel(SYSCTL_HANDLER_ARGS)
{
	struct timecounter *counter = timecounter;
	char text[] = { '0' + CFI_TEST_KERNEL, '\0' };
	int arrival;

	(void)counter->tc_get_timecount(counter);
	arrival = cfi_test_victim.in_kernel(text, NULL, 10);
	return (SYSCTL_OUT(req, &arrival, sizeof(arrival)));
}
SYSCTL_PROC(_debug_cfi_test, OID_AUTO, call_kernel,
    CTLTYPE_INT | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_call_kernel, "I", "Call the kernel through pointers");

static int
sysctl_call_peer(SYSCTL_HANDLER_ARGS)
{
	int arrival = cfi_test_peer_hook != NULL ? cfi_test_peer_hook() :
						   CFI_TEST_NOWHERE;

	return (SYSCTL_OUT(req, &arrival, sizeof(arrival)));
}
SYSCTL_PROC(_debug_cfi_test, OID_AUTO, call_peer,
    CTLTYPE_INT | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_call_peer, "I", "Call the peer module through a pointer");

static int
cfi_test_event(module_t module __unused, int event, void *arg __unused)
{
	return (event == MOD_LOAD || event == MOD_UNLOAD ? 0 : EOPNOTSUPP);
}

static moduledata_t cfi_test_module = { "cfi_test", cfi_test_event, NULL };
DECLARE_MODULE(cfi_test, cfi_test_module, SI_SUB_PSEUDO, SI_ORDER_ANY);
MODULE_VERSION(cfi_test, 1);
