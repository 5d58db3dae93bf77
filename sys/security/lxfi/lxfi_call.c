/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The reference monitor: what an isolated module's gates and stores call.  This
 * is plain C, which also runs on the host.
 *
 * After a panic, and in the debugger, a stopped CPU may hold any lock while a
 * driver has to dump.  So then nothing is searched or changed, and all passes.
 */

#include "lxfi_gate.h"
#include "lxfi_quick.h"

#define SITE ((uintptr_t)__builtin_return_address(0))

static const char lacks[] = "lacks", shortage[] = "has no memory for";

static __attribute__((__noinline__, __cold__)) void
refuse(const char *problem, uint64_t type, uintptr_t base, size_t size,
    const char *why, uintptr_t site)
{
	const struct lxfi_violation v = { LXFI_CURRENT->lx_principal, type,
		base, size, problem, why, site, 0 };

	lxfi_violation(&v);
}

void
__lxfi_identify(struct lxfi_call *call, struct lxfi_module *m,
    enum lxfi_who who, uintptr_t name)
{
	const struct lxfi_call *outer = LXFI_CURRENT;
	struct lxfi_principal *p = NULL;

	if ((who == LXFI_NAMED && name == 0) || lxfi_halted())
		who = LXFI_SHARED;
	if (who == LXFI_NAMED)
		p = lxfi_principal_named(m, name);
	else if (who == LXFI_HOLDER)
		p = lxfi_holder(m, name);
	else if (who == LXFI_NEW)
		p = lxfi_principal_new(m);

	if (p != NULL)
		lxfi_push(call, p, p, p);
	else if (who == LXFI_GLOBAL)
		lxfi_push(call, &m->lm_global, &m->lm_shared, NULL);
	else if (who == LXFI_RAISED)
		lxfi_push(call, &m->lm_global, outer->lx_heir, NULL);
	else if (who == LXFI_CALLER && outer != NULL &&
	    outer->lx_principal->lp_module == m)
		lxfi_push(call, outer->lx_principal, outer->lx_heir, NULL);
	else
		lxfi_push(call, &m->lm_shared, &m->lm_shared, NULL);
	if (p == NULL && (who == LXFI_NAMED || who == LXFI_NEW))
		refuse(shortage, LXFI_NAME, name, 1, "a new instance", SITE);
}

/* What the global principal is given from now on is a new instance's. */
void
__lxfi_found(uintptr_t name)
{
	struct lxfi_call *call = LXFI_CURRENT;
	struct lxfi_module *m = call->lx_principal->lp_module;
	struct lxfi_principal *p;

	if (call->lx_principal != &m->lm_global || lxfi_halted())
		return;
	if ((p = lxfi_principal_named(m, name)) == NULL) {
		refuse(shortage, LXFI_NAME, name, 1, "a new instance", SITE);
		return;
	}
	if (call->lx_counted != NULL)
		lxfi_principal_release(call->lx_counted);
	call->lx_heir = call->lx_counted = p;
}

void
lxfi_abandon(void)
{
	while (LXFI_CURRENT != NULL)
		__lxfi_leave(LXFI_CURRENT);
}

/* Whether that is a copy of a variable, to which the right is held. */
static bool
holds_original(uint64_t type, uintptr_t base, size_t size)
{
	uintptr_t original = lxfi_original(base);

	return (original != base &&
	    lxfi_holds(LXFI_CURRENT->lx_principal, type, original, size));
}

LXFI_INLINE bool
holds(uint64_t type, uintptr_t base, size_t size)
{
	return (lxfi_halted() ||
	    lxfi_may_use(LXFI_CURRENT->lx_principal, type, base, size) ||
	    holds_original(type, base, size));
}

static __attribute__((__noinline__)) bool
demand(uint64_t type, uintptr_t base, size_t size, const char *why,
    uintptr_t site)
{
	if (holds(type, base, size))
		return (true);
	refuse(lacks, type, base, size, why, site);
	return (false);
}

void
__lxfi_check(uint64_t type, uintptr_t base, size_t size, const char *why)
{
	demand(type, base, size, why, SITE);
}

/* A module's variables outlast any instance, and so do the rights to them. */
LXFI_INLINE struct lxfi_principal *
heir(uintptr_t base)
{
	struct lxfi_principal *p = LXFI_CURRENT->lx_heir;
	struct lxfi_module *m = p->lp_module;

	return (base - m->lm_image < m->lm_image_size ? &m->lm_shared : p);
}

static __attribute__((__noinline__)) void
give_slowly(uint64_t type, uintptr_t base, size_t size, const char *why,
    uintptr_t site, bool alone)
{
	struct lxfi_principal *p = heir(base);

	if (!(alone ? lxfi_hand(p, type, base, size) :
		      lxfi_grant(p, type, base, size)))
		refuse(shortage, type, base, size, why, site);
}

void
__lxfi_give(uint64_t type, uintptr_t base, size_t size, const char *why)
{
	if (!lxfi_halted() && !lxfi_quick_give(heir(base), type, base, size))
		give_slowly(type, base, size, why, SITE, false);
}

void
__lxfi_hand(uint64_t type, uintptr_t base, size_t size, const char *why)
{
	if (!lxfi_halted() && !lxfi_quick_give(heir(base), type, base, size))
		give_slowly(type, base, size, why, SITE, true);
}

static __attribute__((__noinline__)) void
take_slowly(uint64_t type, uintptr_t base, size_t size, const char *why,
    uintptr_t site)
{
	if (lxfi_take(LXFI_CURRENT->lx_principal, type, base, size))
		return;
	if (holds_original(type, base, size))
		lxfi_revoke(type, base, size);
	else
		refuse(lacks, type, base, size, why, site);
}

void
__lxfi_take(uint64_t type, uintptr_t base, size_t size, const char *why)
{
	if (!lxfi_halted() &&
	    !lxfi_quick_take(LXFI_CURRENT->lx_principal, type, base, size))
		take_slowly(type, base, size, why, SITE);
}

static __attribute__((__noinline__)) void
lend_slowly(uint64_t type, uintptr_t base, size_t size, const char *why,
    uintptr_t site)
{
	struct lxfi_call *call = LXFI_CURRENT;

	if (!lxfi_halted() &&
	    !lxfi_lend(call->lx_borrower, &call->lx_loans, type, base, size))
		refuse(shortage, type, base, size, why, site);
}

void
__lxfi_lend(uint64_t type, uintptr_t base, size_t size, const char *why)
{
	lend_slowly(type, base, size, why, SITE);
}

void
__lxfi_alias(uint64_t type, uintptr_t base, size_t size, const char *why)
{
	struct lxfi_principal *named, *p = LXFI_CURRENT->lx_heir;

	if (!demand(type, base, size, why, SITE) || lxfi_halted())
		return;
	if ((named = lxfi_christen(p, base)) != NULL)
		lxfi_principal_release(named);
	if (named != p)
		refuse(named == NULL ? shortage :
				       "cannot take another's name by",
		    type, base, size, why, SITE);
}

/* The REF comes before WRITE goes, so a rival caller sees one or the other. */
void
__lxfi_seal(uint64_t type, uintptr_t base, size_t size, const char *why)
{
	if (lxfi_halted())
		return;
	if (!holds(LXFI_WRITE, base, size)) {
		if (!holds(type, base, 1))
			refuse(lacks, type, base, size, why, SITE);
	} else if (lxfi_grant(heir(base), type, base, 1))
		lxfi_revoke(LXFI_WRITE, base, size);
	else
		refuse(shortage, type, base, size, why, SITE);
}

void
__lxfi_require(uint64_t type, uintptr_t base, size_t size, const char *why)
{
	refuse("breaks", type, base, size, why, SITE);
}

void
__lxfi_store(size_t site, uintptr_t address, size_t size)
{
	struct lxfi_principal *p = LXFI_CURRENT->lx_principal;

	if (!lxfi_halted() && !lxfi_may_write(p, site, address, size) &&
	    !holds_original(LXFI_WRITE, address, size))
		refuse(lacks, LXFI_WRITE, address, size, "a store", SITE);
}

void
__lxfi_store_word(size_t site, uintptr_t address, uintptr_t value)
{
	struct lxfi_principal *p = LXFI_CURRENT->lx_principal;

	if (lxfi_halted() || lxfi_may_write(p, site, address, sizeof(value)) ||
	    lxfi_may_point(p, address, value) ||
	    holds_original(LXFI_WRITE, address, sizeof(value)))
		return;
	if (lxfi_may_point(p, address, 0))
		refuse(lacks, LXFI_CALL, value, 1,
		    "a store to a pointer that the kernel calls", SITE);
	else
		refuse(lacks, LXFI_WRITE, address, sizeof(value), "a store",
		    SITE);
}

void
__lxfi_callable(uint64_t type, uintptr_t function, const char *why)
{
	if (!lxfi_hinted(LXFI_CURRENT->lx_principal, type, function, 1) &&
	    function != 0)
		demand(type, function, 1, why, SITE);
}

/* A local variable whose address is used, for the life of its frame. */
void
__lxfi_local_begin(uintptr_t address, size_t size)
{
	if (!lxfi_lend_again(LXFI_WRITE, address, size))
		lend_slowly(LXFI_WRITE, address, size, "a local variable",
		    SITE);
}

/* Whatever has been granted there, such as a REF to a mutex, goes with it. */
void
__lxfi_local_end(uintptr_t address, size_t size)
{
	struct lxfi_cap *cap, **link = &LXFI_CURRENT->lx_loans;

	while ((cap = *link) != NULL) {
		if (cap->lc_base - address < size)
			lxfi_recall(link);
		else
			link = &cap->lc_alike;
	}
	if (lxfi_in_page(address, size) != size ||
	    (LXFI_READ(lxfi_chains[lxfi_page(address)]) &
		~(1u << LXFI_LOANS)) != 0)
		lxfi_forget(address, size);
}
