/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Standing orders: which modules start moving as they are loaded, and how fast.
 * The securelevel is not checked, since above 0 nothing is loaded.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/sysctl.h>

#include <security/rerand/rerand_internal.h>

struct order {
	TAILQ_ENTRY(order) link;
	struct rerand_control control;
};

static TAILQ_HEAD(, order) orders = TAILQ_HEAD_INITIALIZER(orders);

uint32_t
rerand_later_period(const char *name)
{
	const struct order *order;

	sx_assert(&rerand_lock, SA_LOCKED);
	TAILQ_FOREACH (order, &orders, link) {
		if (strcmp(order->control.rc_name, name) == 0)
			return (order->control.rc_period_ms);
	}
	return (0);
}

static void
give_order(const struct rerand_control *rc)
{
	struct order *following, *given = NULL, *order;

	if (rc->rc_enable) {
		given = malloc(sizeof(*given), M_RERAND, M_WAITOK);
		given->control = *rc;
	}
	sx_xlock(&rerand_lock);
	TAILQ_FOREACH_SAFE (order, &orders, link, following) {
		if (rc->rc_name[0] == '\0' ||
		    strcmp(order->control.rc_name, rc->rc_name) == 0) {
			TAILQ_REMOVE(&orders, order, link);
			free(order, M_RERAND);
		}
	}
	if (given != NULL)
		TAILQ_INSERT_TAIL(&orders, given, link);
	sx_xunlock(&rerand_lock);
}

static int
list_orders(struct sysctl_req *req)
{
	const struct order *order;
	int error;

	if ((error = rerand_sysctl_prepare(req)) != 0)
		return (error);
	sx_slock(&rerand_lock);
	TAILQ_FOREACH (order, &orders, link) {
		error = SYSCTL_OUT(req, &order->control,
		    sizeof(order->control));
		if (error != 0)
			break;
	}
	sx_sunlock(&rerand_lock);
	return (error);
}

static int
sysctl_later(SYSCTL_HANDLER_ARGS)
{
	struct rerand_control rc;
	int error;

	if (req->newptr == NULL)
		return (list_orders(req));
	if ((error = rerand_sysctl_take(req, &rc)) == 0)
		give_order(&rc);
	return (error);
}
SYSCTL_DECL(_security_rerand);
SYSCTL_PROC(_security_rerand, OID_AUTO, later,
    CTLTYPE_OPAQUE | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_later, "S,rerand_control", "Modules that move once they are loaded");
