/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What happens when a principal lacks a capability: a report and a panic,
 * unless enforcement was turned off at boot.  This neither sleeps nor
 * allocates, and everything that can soften the outcome is sealed.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/proc.h>

#include "../cfi/cfi_violation.h"
#include "lxfi.h"
#ifdef RERAND
#include "../rerand/rerand.h"
#endif

#define ENFORCE_TUNABLE "security.lxfi.enforce"
#define LOGGED_SITES	1021
#define TEXT_SIZE	96

static int CFI_SEALED enforce = 1;
static struct thread *CFI_SEALED expected = NULL;

static u_long violations;
static u_long logged_sites[LOGGED_SITES];

SYSCTL_ULONG(_security_lxfi, OID_AUTO, violations, CTLFLAG_RD, &violations, 0,
    "Stores and calls without their capability");

static int
sysctl_enforce(SYSCTL_HANDLER_ARGS)
{
	return (sysctl_handle_int(oidp, NULL, enforce, req));
}
SYSCTL_PROC(_security_lxfi, OID_AUTO, enforce,
    CTLTYPE_INT | CTLFLAG_RDTUN | CTLFLAG_NOFETCH | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_enforce, "I", "Panic at a violation (1), or log it and go on (0)");

static void
lxfi_seal_mode(void *arg __unused)
{
	int requested = 1;

	TUNABLE_INT_FETCH(ENFORCE_TUNABLE, &requested);
	if (requested != 0)
		return;
	cfi_write(&enforce, &requested, sizeof(enforce));
	printf("lxfi: " ENFORCE_TUNABLE
	       " is 0; violations are logged, not stopped\n");
}
SYSINIT(lxfi_seal_mode, SI_SUB_TUNABLES, SI_ORDER_ANY, lxfi_seal_mode, NULL);

void
lxfi_expect_violation(bool expect)
{
	struct thread *td = expect ? curthread : NULL;

	cfi_write(&expected, &td, sizeof(td));
}

static void
name_writer(const struct lxfi_principal *p, void *text)
{
	char title[LXFI_TITLE_SIZE];

	lxfi_title(title, p);
	snprintf(text, TEXT_SIZE, "; %s of %s may write there", title,
	    p->lp_module->lm_name);
}

static void
name_capability(char text[static TEXT_SIZE], const struct lxfi_violation *v)
{
	static const char *const kinds[] = { [LXFI_REF] = "REF to",
		[LXFI_CALL] = "CALL to",
		[LXFI_SLOT] = "SLOT at",
		[LXFI_NAME] = "the name",
		[LXFI_KIND_MASK] = "any right to" };

	if (v->lv_size == 0)
		strcpy(text, "a condition");
	else if (v->lv_type == LXFI_WRITE)
		snprintf(text, TEXT_SIZE, "WRITE to %zu byte%s at %#lx",
		    v->lv_size, v->lv_size == 1 ? "" : "s", v->lv_base);
	else
		snprintf(text, TEXT_SIZE, "%s %#lx",
		    kinds[LXFI_KIND(v->lv_type)], v->lv_base);
}

void
lxfi_violation(const struct lxfi_violation *v)
{
	char title[LXFI_TITLE_SIZE], what[TEXT_SIZE], where[CFI_NAME_SIZE];
	char writer[TEXT_SIZE] = "";
	const char *module = v->lv_principal->lp_module->lm_name;
	struct thread *td = curthread;
	uintptr_t site = v->lv_site;

#ifdef RERAND
	site = rerand_fixed_address(site);
#endif
	atomic_add_long(&violations, 1);
	if (!enforce && td != expected &&
	    atomic_swap_long(&logged_sites[site % LOGGED_SITES], site) == site)
		return;

	lxfi_title(title, v->lv_principal);
	name_capability(what, v);
	cfi_name_address(where, site, false);
	if (v->lv_type == LXFI_WRITE)
		lxfi_writers(v->lv_base, name_writer, writer);
	if (v->lv_slot != 0)
		snprintf(writer, sizeof(writer),
		    " at %#lx, which it may write and the kernel calls",
		    v->lv_slot);
	printf("lxfi: %s: %s %s %s, in %s\nlxfi: for %s%s; pid %d (%s)\n",
	    module, title, v->lv_problem, what, where, v->lv_why, writer,
	    td->td_proc->p_pid, td->td_proc->p_comm);

	if (td == expected && td->td_critnest == 0 &&
	    (td->td_pflags & TDP_KTHREAD) != 0) {
		lxfi_expect_violation(false);
		lxfi_abandon();
		lxfi_forget(td->td_kstack, ptoa((size_t)td->td_kstack_pages));
		kthread_exit();
	}
	if (enforce)
		panic("lxfi: %s: %s %s %s", module, title, v->lv_problem, what);
}
