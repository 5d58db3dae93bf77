/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The reference monitor: what an isolated module's gates and stores call.  This
 * is plain C, which also runs on the host.
 */

#include "lxfi_gate.h"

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
__lxfi_enter(struct lxfi_call *call, struct lxfi_module *m, enum lxfi_who who,
    uintptr_t name)
{
	struct lxfi_principal *p = NULL;

	if (who == LXFI_NAMED && name == 0)
		who = LXFI_SHARED;
	if (who == LXFI_NAMED)
		p = lxfi_principal_named(m, name);
	else if (who == LXFI_HOLDER)
		p = lxfi_holder(m, name);
	else if (who == LXFI_NEW)
		p = lxfi_principal_new(m);
	call->lx_outer = LXFI_CURRENT;
	call->lx_nloans = 0;
	call->lx_counted = p;
	call->lx_principal = call->lx_heir = p != NULL ? p : &m->lm_shared;
	if (who == LXFI_GLOBAL || who == LXFI_RAISED)
		call->lx_principal = &m->lm_global;
	if (who == LXFI_RAISED)
		call->lx_heir = call->lx_outer->lx_heir;
	if (who == LXFI_CALLER && call->lx_outer != NULL &&
	    call->lx_outer->lx_principal->lp_module == m) {
		call->lx_principal = call->lx_outer->lx_principal;
		call->lx_heir = call->lx_outer->lx_heir;
	}
	call->lx_borrower = call->lx_heir;
	LXFI_CURRENT = call;
	if (p == NULL && (who == LXFI_NAMED || who == LXFI_NEW))
		refuse(shortage, LXFI_NAME, name, 1, "a new instance", SITE);
}

void
__lxfi_leave(struct lxfi_call *call)
{
	for (unsigned i = 0; i < call->lx_nloans; i++)
		lxfi_recall(call->lx_borrower, call->lx_loans[i].type,
		    call->lx_loans[i].base, call->lx_loans[i].size);
	LXFI_CURRENT = call->lx_outer;
	if (call->lx_counted != NULL)
		lxfi_principal_release(call->lx_counted);
}

/* What the global principal is given from now on is a new instance's. */
void
__lxfi_found(uintptr_t name)
{
	struct lxfi_call *call = LXFI_CURRENT;
	struct lxfi_module *m = call->lx_principal->lp_module;
	struct lxfi_principal *p;

	if (call->lx_principal != &m->lm_global)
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

static bool
holds(const struct lxfi_principal *p, uint64_t type, uintptr_t base,
    size_t size)
{
	return (lxfi_holds(p, type, base, size) ||
	    lxfi_holds(p, type, lxfi_original(base), size));
}

static const char *
lend(struct lxfi_call *call, uint64_t type, uintptr_t base, size_t size)
{
	if (call->lx_nloans == LXFI_LOANS)
		return ("has too many loans for");
	call->lx_loans[call->lx_nloans].type = type;
	call->lx_loans[call->lx_nloans].base = base;
	call->lx_loans[call->lx_nloans++].size = size;
	return (
	    lxfi_lend(call->lx_borrower, type, base, size) ? NULL : shortage);
}

static const char *
alias(struct lxfi_principal *p, uintptr_t name)
{
	struct lxfi_principal *named = lxfi_christen(p, name);

	if (named == NULL)
		return (shortage);
	lxfi_principal_release(named);
	return (named == p ? NULL : "cannot take another's name by");
}

/* The REF comes before WRITE goes, so a rival caller sees one or the other. */
static const char *
seal(struct lxfi_call *call, uint64_t type, uintptr_t base, size_t size)
{
	const struct lxfi_principal *p = call->lx_principal;

	if (!holds(p, LXFI_WRITE, base, size))
		return (holds(p, type, base, 1) ? NULL : lacks);
	if (!lxfi_grant(call->lx_heir, type, base, 1))
		return (shortage);
	lxfi_revoke(LXFI_WRITE, base, size);
	return (NULL);
}

void
__lxfi_act(enum lxfi_op op, uint64_t type, uintptr_t base, size_t size,
    const char *why)
{
	struct lxfi_call *call = LXFI_CURRENT;
	const char *problem = NULL;

	/* A null pointer gives nothing.  Zero is a value that a REF can have.
	 */
	if (base == 0 && LXFI_KIND(type) != LXFI_REF &&
	    (op == LXFI_GIVE || op == LXFI_HAND || op == LXFI_LEND))
		return;
	if (op == LXFI_REQUIRE)
		problem = "breaks";
	else if (op == LXFI_LEND)
		problem = lend(call, type, base, size);
	else if (op == LXFI_REVOKE)
		lxfi_revoke(type, base, size);
	else if (op == LXFI_SEAL)
		problem = seal(call, type, base, size);
	else if (op == LXFI_GIVE || op == LXFI_HAND) {
		if (op == LXFI_HAND)
			lxfi_revoke(type, base, size);
		if (!lxfi_grant(call->lx_heir, type, base, size))
			problem = shortage;
	} else if (!holds(call->lx_principal, type, base, size))
		problem = lacks;
	else if (op == LXFI_TAKE) {
		lxfi_replenish();
		lxfi_revoke(type, base, size);
	} else if (op == LXFI_ALIAS)
		problem = alias(call->lx_heir, base);
	if (problem != NULL)
		refuse(problem, type, base, size, why, SITE);
}

void
__lxfi_store(size_t site, uintptr_t address, size_t size)
{
	struct lxfi_principal *p = LXFI_CURRENT->lx_principal;

	if (!lxfi_may_write(p, site, address, size) &&
	    !holds(p, LXFI_WRITE, address, size))
		refuse(lacks, LXFI_WRITE, address, size, "a store", SITE);
}

void
__lxfi_store_word(size_t site, uintptr_t address, uintptr_t value)
{
	struct lxfi_principal *p = LXFI_CURRENT->lx_principal;

	if (lxfi_may_write(p, site, address, sizeof(value)) ||
	    lxfi_may_point(p, address, value) ||
	    holds(p, LXFI_WRITE, address, sizeof(value)))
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
	if (function != 0 &&
	    !lxfi_holds(LXFI_CURRENT->lx_principal, type, function, 1))
		refuse(lacks, type, function, 1, why, SITE);
}

/* A local variable whose address is used, for the life of its frame. */
void
__lxfi_local_begin(uintptr_t address, size_t size)
{
	if (!lxfi_lend(LXFI_CURRENT->lx_borrower, LXFI_WRITE, address, size))
		refuse(shortage, LXFI_WRITE, address, size, "a local variable",
		    SITE);
}

void
__lxfi_local_end(uintptr_t address, size_t size)
{
	lxfi_forget(address, size);
}
