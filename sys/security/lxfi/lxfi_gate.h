/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the code that cfi-tables adds to an isolated module is written in.  It
 * compiles this with the module's contracts, and copies what each unit needs.
 * The module's own source can call none of it.
 */

#ifndef _SECURITY_LXFI_LXFI_GATE_H_
#define _SECURITY_LXFI_LXFI_GATE_H_

#ifdef _KERNEL
#include <sys/param.h>
#include <sys/systm.h>
#include <sys/proc.h>

#include "../compat.h"
#endif

#include "lxfi_loan.h"

/*
 * A call from the kernel into a module, on the stack of that call.  It lies in
 * no variable of the module's, so no principal can be given WRITE to it.
 */
struct lxfi_call {
	struct lxfi_principal *lx_principal; /* whose rights are used */
	struct lxfi_principal *lx_heir;	     /* who gets new ones */
	struct lxfi_principal *lx_borrower;  /* who has the loans */
	struct lxfi_principal *lx_counted;   /* who it has a reference to */
	struct lxfi_call *lx_outer;
	struct lxfi_cap *lx_loans;
	uintptr_t lx_kept[LXFI_KEPT]; /* for a contract's old(...) */
};

/* A thread's innermost call.  An interrupt handler's calls nest like others. */
#ifdef _KERNEL
#define LXFI_CURRENT (*(struct lxfi_call **)&COMPAT_THREAD_SPARE(curthread))
#else
extern struct lxfi_call *lxfi_current;
#define LXFI_CURRENT lxfi_current
#endif

/* What an action of a contract comes to, once its direction is known. */
enum lxfi_op {
	LXFI_CHECK,   /* the module must hold it */
	LXFI_GIVE,    /* the module gets it */
	LXFI_HAND,    /* the module gets it, and all others lose it */
	LXFI_TAKE,    /* the module must hold it, and all lose it */
	LXFI_LEND,    /* the module gets it until this call returns */
	LXFI_ALIAS,   /* the module must hold it, and is then known by it */
	LXFI_REVOKE,  /* all lose it, whoever holds it */
	LXFI_SEAL,    /* the module holds this REF, or gives WRITE for it */
	LXFI_REQUIRE, /* a condition has failed */
};

enum lxfi_who {
	LXFI_SHARED,
	LXFI_GLOBAL,
	LXFI_NEW,
	LXFI_CALLER, /* whoever called the kernel, if it is of this module */
	LXFI_NAMED,
	LXFI_HOLDER,
	LXFI_RAISED, /* the global one, from within the module */
};

/* lxfi_call.c.  "why" is a contract's place and text, for a report. */
typedef void lxfi_action(uint64_t type, uintptr_t, size_t, const char *why);
lxfi_action __lxfi_give, __lxfi_hand, __lxfi_take, __lxfi_alias, __lxfi_seal,
    __lxfi_require;
LXFI_RARE lxfi_action __lxfi_check, __lxfi_lend;
LXFI_RARE void __lxfi_identify(struct lxfi_call *, struct lxfi_module *,
    enum lxfi_who, uintptr_t name);
void __lxfi_found(uintptr_t name);
LXFI_RARE void __lxfi_store(size_t site, uintptr_t, size_t);
LXFI_RARE void __lxfi_store_word(size_t site, uintptr_t, uintptr_t value);
void __lxfi_callable(uint64_t type, uintptr_t function, const char *why);
void __lxfi_local_begin(uintptr_t, size_t);
void __lxfi_local_end(uintptr_t, size_t);

LXFI_INLINE void
lxfi_push(struct lxfi_call *call, struct lxfi_principal *p,
    struct lxfi_principal *heir, struct lxfi_principal *counted)
{
	call->lx_principal = p;
	call->lx_heir = call->lx_borrower = heir;
	call->lx_counted = counted;
	call->lx_loans = NULL;
	call->lx_outer = LXFI_CURRENT;
	LXFI_CURRENT = call;
}

LXFI_INLINE bool
lxfi_lend_again(uint64_t type, uintptr_t base, size_t size)
{
	struct lxfi_call *call = LXFI_CURRENT;

	return (
	    lxfi_reopen(call->lx_borrower, &call->lx_loans, type, base, size));
}

/* These three are copied into a module, where "who" and "op" are constant. */
LXFI_INLINE void
__lxfi_enter(struct lxfi_call *call, struct lxfi_module *m, enum lxfi_who who,
    uintptr_t name)
{
	struct lxfi_principal *p;

	if (who == LXFI_SHARED)
		lxfi_push(call, &m->lm_shared, &m->lm_shared, NULL);
	else if ((who == LXFI_NAMED || who == LXFI_HOLDER) &&
	    LXFI_LIKELY(
		(p = lxfi_guess(m, who == LXFI_NAMED ? LXFI_NAME : LXFI_ANY,
		     name)) != NULL))
		lxfi_push(call, p, p, p);
	else
		__lxfi_identify(call, m, who, name);
}

LXFI_INLINE void
__lxfi_leave(struct lxfi_call *call)
{
	while (call->lx_loans != NULL)
		lxfi_recall(&call->lx_loans);
	LXFI_CURRENT = call->lx_outer;
	if (call->lx_counted != NULL)
		lxfi_principal_release(call->lx_counted);
}

LXFI_INLINE void
__lxfi_act(enum lxfi_op op, uint64_t type, uintptr_t base, size_t size,
    const char *why)
{
	/* A null pointer gives nothing.  A REF can be to the value zero. */
	if (base == 0 && LXFI_KIND(type) != LXFI_REF &&
	    (op == LXFI_GIVE || op == LXFI_HAND || op == LXFI_LEND))
		return;
	switch (op) {
	case LXFI_CHECK:
		if (!LXFI_LIKELY(lxfi_hinted(LXFI_CURRENT->lx_principal, type,
			base, size)))
			__lxfi_check(type, base, size, why);
		break;
	case LXFI_GIVE:
		__lxfi_give(type, base, size, why);
		break;
	case LXFI_HAND:
		__lxfi_hand(type, base, size, why);
		break;
	case LXFI_TAKE:
		__lxfi_take(type, base, size, why);
		break;
	case LXFI_LEND:
		if (!LXFI_LIKELY(lxfi_lend_again(type, base, size)))
			__lxfi_lend(type, base, size, why);
		break;
	case LXFI_ALIAS:
		__lxfi_alias(type, base, size, why);
		break;
	case LXFI_REVOKE:
		lxfi_revoke(type, base, size);
		break;
	case LXFI_SEAL:
		__lxfi_seal(type, base, size, why);
		break;
	case LXFI_REQUIRE:
		__lxfi_require(type, base, size, why);
		break;
	}
}

/*
 * lxfi_writer.c.  Before code that is not isolated calls a function that it has
 * read from a slot, which is one of these fields.  Spaces separate their names.
 */
LXFI_RARE void __lxfi_kernel_call(uintptr_t slot, uintptr_t function,
    const char *fields);

/* Ends all of the calls of a thread that will not return from them. */
void lxfi_abandon(void);

struct lxfi_violation {
	const struct lxfi_principal *lv_principal;
	uint64_t lv_type;
	uintptr_t lv_base;
	size_t lv_size;
	const char *lv_problem; /* such as "lacks" */
	const char *lv_why;
	uintptr_t lv_site;
	uintptr_t
	    lv_slot; /* the pointer lv_why, if the kernel was to call it */
};

/* Supplied by the kernel, or a test.  If it returns, the module goes on. */
void lxfi_violation(const struct lxfi_violation *);
/* Likewise: the variable of which an address is a copy, or that address. */
uintptr_t lxfi_original(uintptr_t);

#ifdef LXFI_CONTRACTS
extern struct lxfi_module *__lxfi_module;

/* The rewriter finds these by name, and copies them into the module's code. */
struct lxfi_call __lxfi_hook_frame;

struct lxfi_principal *
__lxfi_hook_principal(void)
{
	return (LXFI_CURRENT->lx_principal);
}

/*
 * A plain store of a word may also set a SLOT, so its value is passed on.  The
 * search adds the offset for itself, so the fast path need not keep the sum.
 */
#define LXFI_STORE_HOOK(name, width, search)                                \
	void __lxfi_hook_##name(struct lxfi_principal *p, size_t site,      \
	    uintptr_t address, size_t offset, uintptr_t value)              \
	{                                                                   \
		if (LXFI_LIKELY(                                            \
			lxfi_remembered(p, site, address + offset, width))) \
			return;                                             \
		__asm__ volatile("" : "+r"(address));                       \
		address += offset;                                          \
		search;                                                     \
	}
LXFI_STORE_HOOK(store1, 0, __lxfi_store(site, address, 1))
LXFI_STORE_HOOK(store2, 1, __lxfi_store(site, address, 2))
LXFI_STORE_HOOK(store4, 2, __lxfi_store(site, address, 4))
LXFI_STORE_HOOK(store8, 3, __lxfi_store(site, address, 8))
LXFI_STORE_HOOK(word, 3, __lxfi_store_word(site, address, value))

void
__lxfi_hook_range(struct lxfi_principal *p, size_t site, uintptr_t address,
    size_t size)
{
	const struct lxfi_cap *cap = LXFI_RECORD(p->lp_sites[site]);
	size_t offset = address - LXFI_READ(cap->lc_open);

	if (__builtin_expect(__builtin_add_overflow(offset, size, &offset) ||
		    offset > cap->lc_size,
		0))
		__lxfi_store(site, address, size);
}
#endif

#endif /* !_SECURITY_LXFI_LXFI_GATE_H_ */
