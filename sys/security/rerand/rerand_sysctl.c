/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The sysctls behind kldrerand(8).  All need the privilege to load modules,
 * and a jail cannot even find their names.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/jail.h>
#include <sys/kernel.h>
#include <sys/priv.h>
#include <sys/proc.h>
#include <sys/sysctl.h>
#include <sys/time.h>

#include <security/compat.h>
#include <security/rerand/rerand_internal.h>

FEATURE(rerand, "Continuous re-randomization of module addresses");

SYSCTL_NODE(_security, OID_AUTO, rerand, CTLFLAG_RD | CTLFLAG_MPSAFE, NULL,
    "Modules that move");

/* A reader's page fault must not hold up the mover. */
int
rerand_sysctl_prepare(struct sysctl_req *req)
{
	int error = priv_check(req->td, PRIV_KLD_LOAD);

	return (error != 0 ? error : sysctl_wire_old_buffer(req, 0));
}

int
rerand_sysctl_take(struct sysctl_req *req, struct rerand_control *rc)
{
	int error;

	error = priv_check(req->td, PRIV_KLD_LOAD);
	if (error != 0)
		return (error);
	if (req->newptr == NULL || req->newlen != sizeof(*rc))
		return (EINVAL);
	error = SYSCTL_IN(req, rc, sizeof(*rc));
	if (error != 0)
		return (error);
	if (strnlen(rc->rc_name, RERAND_NAME_SIZE) == RERAND_NAME_SIZE ||
	    (rc->rc_enable &&
		(rc->rc_period_ms == 0 ||
		    rc->rc_period_ms > RERAND_PERIOD_MAX)))
		return (EINVAL);
	return (0);
}

static int
sysctl_status(SYSCTL_HANDLER_ARGS)
{
	struct rerand_status rs;
	const struct rerand_module *rm;
	int error;

	error = rerand_sysctl_prepare(req);
	if (error != 0)
		return (error);

	sx_slock(&rerand_lock);
	TAILQ_FOREACH (rm, &rerand_modules, rm_link) {
		rs = rm->rm_status;
		rerand_count_pinned(rm, &rs);
		rerand_count_calls(rm, &rs);
		error = SYSCTL_OUT(req, &rs, sizeof(rs));
		if (error != 0)
			break;
	}
	sx_sunlock(&rerand_lock);
	return (error);
}
SYSCTL_PROC(_security_rerand, OID_AUTO, status,
    CTLTYPE_OPAQUE | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_status, "S,rerand_status", "The state of each movable module");

static int
apply(struct rerand_module *rm, const struct rerand_control *rc,
    struct ucred *cred)
{
	struct rerand_status *rs;

	rs = &rm->rm_status;
	if (rs->rs_reason[0] != '\0')
		return (rc->rc_enable ? EOPNOTSUPP : 0);

	/* A long enough period would be as good as stopping. */
	if (rs->rs_enabled &&
	    (!rc->rc_enable || rc->rc_period_ms > rs->rs_period_ms) &&
	    securelevel_gt(cred, 0) != 0)
		return (EPERM);

	rs->rs_enabled = rc->rc_enable != 0;
	if (rc->rc_enable)
		rs->rs_period_ms = rc->rc_period_ms;
	rerand_schedule(rm);
	return (0);
}

static int
sysctl_control(SYSCTL_HANDLER_ARGS)
{
	struct rerand_control rc;
	struct rerand_module *rm;
	int error;

	error = rerand_sysctl_take(req, &rc);
	if (error != 0)
		return (error);

	error = ENOENT;
	sx_xlock(&rerand_lock);
	TAILQ_FOREACH (rm, &rerand_modules, rm_link) {
		if (strcmp(rm->rm_status.rs_name, rc.rc_name) == 0)
			error = apply(rm, &rc, req->td->td_ucred);
	}
	sx_xunlock(&rerand_lock);
	return (error);
}
SYSCTL_PROC(_security_rerand, OID_AUTO, control,
    CTLTYPE_OPAQUE | CTLFLAG_WR | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_control, "S,rerand_control", "Starts or stops a module's moves");

/*
 * sysctl(9) has no flag that hides a name from jails, so these stand in front
 * of its three ways to reach one: by number, by name, and by walking the tree.
 */
__typeof(sysctl_find_oid) rerand_sysctl_find, rerand_sysctl_find_real;
typedef struct sysctl_oid *by_name_t(COMPAT_OID_NAME(const char *, size_t),
    struct sysctl_oid_list *);
by_name_t rerand_sysctl_named, rerand_sysctl_named_real;
typedef int walk_t(struct sysctl_oid *, int *, u_int, bool);
walk_t rerand_sysctl_walk, rerand_sysctl_walk_real;

/* What the walk's step returns to pass over a node and its children. */
#define WALK_PAST 0

static bool
is_hidden(const struct sysctl_oid *oid)
{
	return (
	    (oid == &sysctl___security_rerand ||
		oid == &sysctl___kern_features_rerand ||
		oid->oid_parent == SYSCTL_STATIC_CHILDREN(_security_rerand)) &&
	    jailed(curthread->td_ucred));
}

int
rerand_sysctl_find(int *name, u_int length, struct sysctl_oid **oid, int *used,
    struct sysctl_req *req)
{
	int error;

	error = rerand_sysctl_find_real(name, length, oid, used, req);
	return (error == 0 && is_hidden(*oid) ? ENOENT : error);
}

struct sysctl_oid *
rerand_sysctl_named(COMPAT_OID_NAME(const char *name, size_t length),
    struct sysctl_oid_list *list)
{
	struct sysctl_oid *oid;

	oid = rerand_sysctl_named_real(COMPAT_OID_NAME(name, length), list);
	return (oid != NULL && is_hidden(oid) ? NULL : oid);
}

int
rerand_sysctl_walk(struct sysctl_oid *oid, int *name, u_int length, bool skip)
{
	return (is_hidden(oid) ?
		WALK_PAST :
		rerand_sysctl_walk_real(oid, name, length, skip));
}
