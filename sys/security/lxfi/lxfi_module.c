/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The isolated modules.  adelie-lxfi.rules has the kernel linker come here just
 * before a module's first code runs, and just after its last.  A thread
 * reclaims dead instances and tops up the reserves.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kthread.h>
#include <sys/linker.h>
#include <sys/lock.h>
#include <sys/sbuf.h>
#include <sys/sx.h>

#include "lxfi.h"
#include "lxfi_lock.h"

#define TIDY_HZ 10
#define RESERVE 16 /* instances for each module */

struct isolated {
	struct lxfi_module module;
	TAILQ_ENTRY(isolated) link;
	linker_file_t file;
	char *name;
};

void lxfi_link_ctors(linker_file_t);
void lxfi_link_ctors_real(linker_file_t);
void lxfi_link_dtors(linker_file_t);
void lxfi_link_dtors_real(linker_file_t);

/* The lock also keeps instances from being freed. */
static TAILQ_HEAD(, isolated) modules = TAILQ_HEAD_INITIALIZER(modules);
static struct sx modules_lock;
SX_SYSINIT(lxfi_modules, &modules_lock, "lxfi modules");

FEATURE(lxfi, "Modules confined to what their interfaces give them");
SYSCTL_NODE(_security, OID_AUTO, lxfi, CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,
    "Module isolation");

static void
stock(struct lxfi_module *m)
{
	while (LXFI_READ(m->lm_reserved) < RESERVE)
		lxfi_module_stock(m,
		    malloc(sizeof(struct lxfi_principal), M_LXFI,
			M_WAITOK | M_ZERO));
}

static void
isolate(linker_file_t lf, const struct lxfi_grant *grant,
    const struct lxfi_grant *end)
{
	struct isolated *m = malloc(sizeof(*m), M_LXFI, M_WAITOK | M_ZERO);
	const char *slash = strrchr(lf->filename, '/');
	char *suffix;

	m->file = lf;
	m->name = strdup(slash != NULL ? slash + 1 : lf->filename, M_LXFI);
	if ((suffix = strstr(m->name, ".ko")) != NULL)
		*suffix = '\0';
	lxfi_module_init(&m->module, m->name);
	m->module.lm_image = (uintptr_t)lf->address;
	m->module.lm_image_size = lf->size;
	stock(&m->module);
	for (; grant < end; grant++) {
		if (grant->lg_type == LXFI_MODULE_GRANT)
			*(struct lxfi_module **)grant->lg_base = &m->module;
		else
			while (!lxfi_grant(&m->module.lm_shared, grant->lg_type,
			    grant->lg_base, grant->lg_size))
				pause("lxfi", hz / TIDY_HZ);
	}
	sx_xlock(&modules_lock);
	TAILQ_INSERT_TAIL(&modules, m, link);
	if (!cold)
		wakeup(&modules);
	sx_xunlock(&modules_lock);
}

void
lxfi_link_ctors(linker_file_t lf)
{
	const struct lxfi_grant *first, *end;

	if (linker_file_lookup_set(lf, LXFI_GRANT_SET, &first, &end, NULL) == 0)
		isolate(lf, first, end);
	lxfi_link_ctors_real(lf);
}

/* The linker also comes here for a file that it failed to load. */
void
lxfi_link_dtors(linker_file_t lf)
{
	struct isolated *m;

	sx_xlock(&modules_lock);
	TAILQ_FOREACH (m, &modules, link) {
		if (m->file == lf)
			break;
	}
	if (m != NULL) {
		TAILQ_REMOVE(&modules, m, link);
		lxfi_module_fini(&m->module);
		free(m->name, M_LXFI);
		free(m, M_LXFI);
	}
	sx_xunlock(&modules_lock);

	/* An isolated module may hold a right to any other's variables. */
	lxfi_forget((uintptr_t)lf->address, lf->size);
	lxfi_link_dtors_real(lf);
}

static void
lxfi_tidy(void)
{
	struct isolated *m;

	sx_xlock(&modules_lock);
	for (;;) {
		TAILQ_FOREACH (m, &modules, link) {
			lxfi_module_reap(&m->module);
			stock(&m->module);
			lxfi_replenish();
		}
		sx_sleep(&modules, &modules_lock, 0, "-",
		    TAILQ_EMPTY(&modules) ? 0 : hz / TIDY_HZ);
	}
}

static struct kthread_desc tidier = { "lxfi", lxfi_tidy, NULL };
SYSINIT(lxfi_tidy, SI_SUB_KTHREAD_IDLE, SI_ORDER_ANY, kthread_start, &tidier);

void
lxfi_title(char title[static LXFI_TITLE_SIZE], const struct lxfi_principal *p)
{
	if (p->lp_number != 0)
		snprintf(title, LXFI_TITLE_SIZE, "instance %u", p->lp_number);
	else
		strcpy(title,
		    p == &p->lp_module->lm_shared ? "shared" : "global");
}

static void
describe(struct sbuf *sb, struct lxfi_principal *p)
{
	char title[LXFI_TITLE_SIZE];
	struct lxfi_usage usage;

	lxfi_title(title, p);
	lxfi_measure(p, &usage);
	sbuf_printf(sb, "\n%-16s %-14s %10zu %6zu %6zu %6zu %6zu",
	    p->lp_module->lm_name, title, usage.lu_count[LXFI_WRITE],
	    usage.lu_count[LXFI_REF], usage.lu_count[LXFI_CALL],
	    usage.lu_count[LXFI_SLOT], usage.lu_count[LXFI_NAME]);
}

static int
sysctl_principals(SYSCTL_HANDLER_ARGS)
{
	struct sbuf *sb = sbuf_new_auto();
	struct isolated *m;
	int error;

	sbuf_printf(sb, "\n%-16s %-14s %10s %6s %6s %6s %6s", "MODULE",
	    "PRINCIPAL", "BYTES", "REFS", "CALLS", "SLOTS", "NAMES");
	sx_xlock(&modules_lock);
	TAILQ_FOREACH (m, &modules, link) {
		struct lxfi_principal *p;
		long flags;

		lxfi_module_reap(&m->module);
		describe(sb, &m->module.lm_shared);

		/* New instances go before the first. */
		flags = lxfi_lock(&m->module.lm_lock);
		p = m->module.lm_instances;
		lxfi_unlock(&m->module.lm_lock, flags);
		for (; p != NULL; p = p->lp_next)
			describe(sb, p);
	}
	sx_xunlock(&modules_lock);
	error = sbuf_finish(sb);
	if (error == 0)
		error = SYSCTL_OUT(req, sbuf_data(sb), sbuf_len(sb) + 1);
	sbuf_delete(sb);
	return (error);
}
SYSCTL_PROC(_security_lxfi, OID_AUTO, principals,
    CTLTYPE_STRING | CTLFLAG_RD | CTLFLAG_MPSAFE | CTLFLAG_SKIP, NULL, 0,
    sysctl_principals, "A", "What each principal holds");
