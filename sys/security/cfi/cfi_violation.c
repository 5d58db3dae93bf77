/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What happens when the policy does not allow a call or a return: a report and
 * a panic, unless the operator has exempted the site or turned enforcement off.
 *
 * A violation can come from any context, from the first instruction of C on, so
 * this neither sleeps nor allocates, and waits for no lock but the console's.
 * Everything that can soften the outcome is sealed.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/linker.h>
#include <sys/proc.h>

#include "cfi_state.h"
#include "cfi_violation.h"
#ifdef RERAND
#include "../rerand/rerand.h"
#endif

#define ENFORCE_TUNABLE "security.cfi.enforce"
#define MAX_SITES	4096 /* that are logged */

enum mode {
	MODE_EARLY, /* before any SYSINIT: perhaps no console or curthread */
	MODE_ENFORCE,
	MODE_LOG,
};

struct expectation {
	const struct thread *thread;
	const struct cfi_set *sets;
	size_t nsets;
};

/* A site whose stray call was made.  Other code may come to have its address.
 */
struct passage {
	uintptr_t site;
	uint64_t label;
};

static struct passage CFI_SEALED passages[64] = { { 0, 0 } };
static enum mode CFI_SEALED mode = MODE_EARLY;
static struct expectation CFI_SEALED expected = { NULL, NULL, 0 };

static u_long violations;
static u_long logged_sites[MAX_SITES];
static struct cfi_stray early[32];
static u_int nearly;

FEATURE(cfi_tables, "Control-flow integrity for indirect calls");
SYSCTL_ULONG(_security_cfi, OID_AUTO, violations, CTLFLAG_RD, &violations, 0,
    "Indirect transfers to a target outside their set");

static int
sysctl_enforce(SYSCTL_HANDLER_ARGS)
{
	return (sysctl_handle_int(oidp, NULL, mode != MODE_LOG, req));
}
SYSCTL_PROC(_security_cfi, OID_AUTO, enforce,
    CTLTYPE_INT | CTLFLAG_RDTUN | CTLFLAG_NOFETCH | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_enforce, "I", "Panic at a violation (1), or log it and go on (0)");

/* The loader's environment can be read before ifuncs are resolved. */
static enum mode
requested_mode(void)
{
	int enforce = 1;

	TUNABLE_INT_FETCH(ENFORCE_TUNABLE, &enforce);
	return (enforce != 0 ? MODE_ENFORCE : MODE_LOG);
}

void
cfi_name_address(char name[static CFI_NAME_SIZE], uintptr_t address,
    bool may_sleep)
{
	char symbol[CFI_NAME_SIZE - sizeof("+0x12345678")];
	long offset;
	int error;

	if (may_sleep)
		error = linker_search_symbol_name((caddr_t)address, symbol,
		    sizeof(symbol), &offset);
	else
		error = linker_ddb_search_symbol_name((caddr_t)address, symbol,
		    sizeof(symbol), &offset);

	/* The search offers the nearest symbol, however far away that is. */
	if (error != 0 || (u_long)offset >= NBPDR)
		snprintf(name, CFI_NAME_SIZE, "%#lx", address);
	else
		snprintf(name, CFI_NAME_SIZE, offset == 0 ? "%s" : "%s+%#lx",
		    symbol, offset);
}

static bool
is_exempt(const struct cfi_stray *v)
{
	uint64_t key = cfi_site_key(v);

	if (v->state != NULL)
		return (false);
	return (mode == MODE_EARLY ? cfi_exempt_requested(key) :
				     cfi_exempt_sealed(key));
}

static struct proc *
violator(void)
{
	return (mode == MODE_EARLY ? &proc0 : curproc);
}

static void
report(const struct cfi_stray *v, const char *separator)
{
	char site[CFI_NAME_SIZE], target[CFI_NAME_SIZE];
	struct proc *p = violator();
	const char *what = v->set != NULL ? "call" : "return";

	cfi_name_address(site, v->site, false);
	cfi_name_address(target, v->target, false);
	if (v->state != NULL) {
		printf("cfi: %s in %s may not reach %s; pid %d (%s)\n",
		    v->state, site, target, p->p_pid, p->p_comm);
		return;
	}
	if (v->set != NULL) {
		size_t count = cfi_set_count(v->set);

		printf("cfi: call in %s may not reach %s%sthe site calls "
		       "through %s (%zu target%s); pid %d (%s)\n",
		    site, target, separator, v->set->cs_name, count,
		    count == 1 ? "" : "s", p->p_pid, p->p_comm);
	} else
		printf("cfi: return in %s may not reach %s%sno call there "
		       "leads to this function; pid %d (%s)\n",
		    site, target, separator, p->p_pid, p->p_comm);
	if (is_exempt(v))
		printf("cfi: the site is exempt, so the %s is made\n", what);
	else
		cfi_exempt_advise(what, site, cfi_site_key(v));
}

/* Once the list is full, further sites are only counted. */
static bool
first_at_site(uintptr_t site)
{
	u_long hash = cfi_flow_part(site, 1) >> CFI_CLASS_BITS;

	for (u_int probe = 0; probe < MAX_SITES; probe++) {
		u_long *slot = &logged_sites[(hash + probe) % MAX_SITES];

		if (atomic_cmpset_long(slot, 0, site))
			return (true);
		if (atomic_load_long(slot) == site)
			return (false);
	}
	return (false);
}

static void
log_once(const struct cfi_stray *v)
{
	if (mode == MODE_EARLY && nearly == nitems(early))
		return;
	if (!first_at_site(v->site))
		return;
	if (mode != MODE_EARLY) {
		report(v, "; ");
		return;
	}

	/* Member by member: memcpy() is an ifunc, and may not work yet. */
	early[nearly].set = v->set;
	early[nearly].label = v->label;
	early[nearly].state = v->state;
	early[nearly].target = v->target;
	early[nearly++].site = v->site;
}

static void
cfi_seal_mode(void *arg __unused)
{
	enum mode requested = requested_mode();

	cfi_exempt_seal();
	cfi_write(&mode, &requested, sizeof(mode));
	if (mode == MODE_LOG)
		printf("cfi: " ENFORCE_TUNABLE " is 0; violations are logged, "
		       "not stopped\n");
	for (u_int i = 0; i < nearly; i++)
		report(&early[i], "; ");
}
SYSINIT(cfi_seal_mode, SI_SUB_TUNABLES, SI_ORDER_FIRST, cfi_seal_mode, NULL);

void
cfi_expect_violation(const struct cfi_image *image)
{
	struct expectation next = { NULL, NULL, 0 };

	if (image != NULL) {
		if (image->ci_kind != CFI_IMAGE_MODULE)
			panic("cfi: only a module may expect a violation");
		next = (struct expectation){ curthread, image->ci_sets,
			image->ci_nsets };
	}
	cfi_write(&expected, &next, sizeof(next));
}

static bool
is_expected(const struct cfi_stray *v)
{
	return ((v->set == NULL ||
		    (v->set >= expected.sets &&
			v->set < expected.sets + expected.nsets)) &&
	    expected.thread != NULL && curthread == expected.thread &&
	    curthread->td_critnest == 0 &&
	    (v->state != NULL || (curthread->td_pflags & TDP_KTHREAD) != 0));
}

static bool
was_let_through(uintptr_t site, uint64_t label)
{
	for (u_int i = 0; i < nitems(passages); i++)
		if (passages[i].site == site && passages[i].label == label)
			return (true);
	return (false);
}

/* What an exempt or logged call reaches must return, and no pair lets it. */
static void
let_through(const struct cfi_stray *v)
{
	static u_int next;
	struct passage passage;

	if (v->set == NULL || was_let_through(v->site, v->set->cs_node))
		return;
	passage.site = v->site;
	passage.label = v->set->cs_node;
	cfi_write(&passages[atomic_fetchadd_int(&next, 1) % nitems(passages)],
	    &passage, sizeof(passage));
}

static void
judge(const struct cfi_set *set, uint64_t label, uintptr_t target,
    uintptr_t site, const char *state)
{
	static u_int reporting;
	struct cfi_stray v = { set, label, target, site, state };

#ifdef RERAND
	/* Symbols and the list of sites know a module by where it was loaded.
	 */
	v.target = rerand_fixed_address(target);
	v.site = rerand_fixed_address(site);
#endif
	if (set == NULL && state == NULL &&
	    was_let_through(v.target, cfi_marker_label(target)))
		return;
	atomic_add_long(&violations, 1);
	if (is_exempt(&v)) {
		cfi_event_post(&v, "exempt", violator()->p_pid);
		log_once(&v);
		let_through(&v);
		return;
	}
	if (is_expected(&v)) {
		cfi_expect_violation(NULL);
		cfi_event_post(&v, "stopped", violator()->p_pid);
		report(&v, "\ncfi: ");
		enable_intr(); /* privileged state changes with them off */
		if ((curthread->td_pflags & TDP_KTHREAD) == 0)
			exit1(curthread, 0, SIGKILL);
		kthread_exit();
	}
	if ((mode == MODE_EARLY ? requested_mode() : mode) == MODE_LOG) {
		cfi_event_post(&v, "logged", violator()->p_pid);
		log_once(&v);
		let_through(&v);
		return;
	}

	/* Reporting makes indirect calls too, and one of those may be at fault.
	 */
	if (atomic_cmpset_int(&reporting, 0, 1))
		report(&v, "\ncfi: ");
	if (state != NULL)
		panic("cfi: %s at %#lx may not reach %#lx", state, v.site,
		    v.target);
	if (set == NULL)
		panic("cfi: return at %#lx may not reach %#lx", v.site,
		    v.target);
	panic("cfi: call at %#lx through %s may not reach %#lx", v.site,
	    set->cs_name, v.target);
}

void
cfi_violation(const struct cfi_set *set, uintptr_t target, uintptr_t site)
{
	judge(set, 0, target, site, NULL);
}

#ifdef CFI_STATE
void
cfi_state_violation(const char *what, uintptr_t target, uintptr_t site)
{
	judge(NULL, 0, target, site, what);
}
#endif

#ifdef CFI_RETURNS
void
cfi_return_violation(uint64_t own, uintptr_t target, uintptr_t check)
{
	c_linker_sym_t symbol;
	long offset;

	if (cfi_pairs_admit_foreign(target))
		return;
	if (mode != MODE_EARLY &&
	    linker_ddb_search_symbol((caddr_t)check, &symbol, &offset) == 0 &&
	    cfi_pairs_admit_static(target, check - offset))
		return;
	judge(NULL, own, target, check, NULL);
}
#endif
