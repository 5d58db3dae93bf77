/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The life of a principal.  An instance lasts while it has a name or a call is
 * under way in it.  Its last name goes when the object is freed, which may be
 * anywhere, so it is reaped later.  Its memory then waits for the module's next
 * instance, since lxfi_guess() may still look there.  The shared and global
 * principals last as long as their module.
 */

#include "lxfi_loan.h"
#include "lxfi_table.h"

static void
principal_init(struct lxfi_principal *p, struct lxfi_module *m)
{
	for (size_t i = 0; i < LXFI_SITES; i++)
		p->lp_sites[i] = &lxfi_nothing;
	for (size_t i = 0; i < LXFI_HINTS; i++)
		p->lp_hints[i] = &lxfi_nothing;
	p->lp_module = m;
}

/* The module's memory is zeroed. */
void
lxfi_module_init(struct lxfi_module *m, const char *name)
{
	principal_init(&m->lm_shared, m);
	principal_init(&m->lm_global, m);
	m->lm_shared.lp_refs = m->lm_global.lp_refs = 1;
	for (size_t i = 0; i < LXFI_HINTS; i++)
		m->lm_hints[i] = &m->lm_global;
	for (size_t i = 0; i < LXFI_PARKED; i++)
		m->lm_parked[i] = &lxfi_nothing;
	m->lm_name = name;
}

void
lxfi_module_stock(struct lxfi_module *m, struct lxfi_principal *p)
{
	long flags;

	principal_init(p, m);
	flags = lxfi_lock(&m->lm_lock);
	p->lp_next = m->lm_reserve;
	m->lm_reserve = p;
	LXFI_SET(m->lm_reserved, m->lm_reserved + 1);
	lxfi_unlock(&m->lm_lock, flags);
}

/* An instance with no name and one reference, or NULL. */
struct lxfi_principal *
lxfi_principal_new(struct lxfi_module *m)
{
	long flags = lxfi_lock(&m->lm_lock);
	struct lxfi_principal *p = m->lm_reaped;

	if (p != NULL)
		m->lm_reaped = p->lp_next;
	else {
		lxfi_unlock(&m->lm_lock, flags);
		if ((p = lxfi_alloc(sizeof(*p))) != NULL)
			principal_init(p, m);
		flags = lxfi_lock(&m->lm_lock);
		if (p == NULL && (p = m->lm_reserve) != NULL) {
			m->lm_reserve = p->lp_next;
			LXFI_SET(m->lm_reserved, m->lm_reserved - 1);
		} else if (p == NULL) {
			lxfi_unlock(&m->lm_lock, flags);
			return (NULL);
		}
	}
	__atomic_store_n(&p->lp_refs, 1, __ATOMIC_RELEASE);
	p->lp_number = ++m->lm_made;
	p->lp_next = m->lm_instances;
	m->lm_instances = p;
	lxfi_unlock(&m->lm_lock, flags);
	return (p);
}

/* Finds or makes the principal of a name, and takes a reference; or NULL. */
struct lxfi_principal *
lxfi_principal_named(struct lxfi_module *m, uintptr_t name)
{
	struct lxfi_principal *made, *p = lxfi_lookup(m, name);

	if (p != NULL || (made = lxfi_principal_new(m)) == NULL)
		return (p);

	/* If another thread got there first, ours dies unnamed. */
	p = lxfi_christen(made, name);
	lxfi_principal_release(made);
	return (p);
}

/* The list may be long, so it is taken away and walked with no lock. */
static void
reap(struct lxfi_module *m, bool all)
{
	long flags = lxfi_lock(&m->lm_lock);
	struct lxfi_principal *living = m->lm_instances, **link = &living, *p;

	m->lm_instances = NULL;
	lxfi_unlock(&m->lm_lock, flags);
	while ((p = *link) != NULL) {
		if (!all &&
		    __atomic_load_n(&p->lp_refs, __ATOMIC_ACQUIRE) != 0) {
			link = &p->lp_next;
			continue;
		}
		*link = p->lp_next;
		lxfi_strip(p);
		flags = lxfi_lock(&m->lm_lock);
		p->lp_next = m->lm_reaped;
		m->lm_reaped = p;
		lxfi_unlock(&m->lm_lock, flags);
	}
	flags = lxfi_lock(&m->lm_lock);
	*link = m->lm_instances;
	m->lm_instances = living;
	lxfi_unlock(&m->lm_lock, flags);
}

void
lxfi_module_reap(struct lxfi_module *m)
{
	reap(m, false);
}

/* No thread may be in the module. */
void
lxfi_module_fini(struct lxfi_module *m)
{
	struct lxfi_principal *p;

	lxfi_unpark(m);
	reap(m, true);
	lxfi_strip(&m->lm_global);
	lxfi_strip(&m->lm_shared);
	while ((p = m->lm_reaped) != NULL) {
		m->lm_reaped = p->lp_next;
		lxfi_disown(p);
		lxfi_free(p);
	}
	while ((p = m->lm_reserve) != NULL) {
		m->lm_reserve = p->lp_next;
		lxfi_free(p);
	}
	lxfi_disown(&m->lm_global);
	lxfi_disown(&m->lm_shared);
}
