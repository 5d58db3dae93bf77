/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The sysctls behind kldrerand(8).  Both need the privilege to load modules,
 * which only root outside a jail has.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/priv.h>
#include <sys/sysctl.h>
#include <sys/time.h>

#include <security/rerand/rerand_internal.h>

FEATURE(rerand, "Continuous re-randomization of module addresses");

static SYSCTL_NODE(_security, OID_AUTO, rerand, CTLFLAG_RD | CTLFLAG_MPSAFE,
    NULL, "Modules that move");

static int
sysctl_status(SYSCTL_HANDLER_ARGS)
{
	struct rerand_status rs;
	const struct rerand_module *rm;
	int error;

	/* A reader's page fault must not hold up the mover. */
	error = priv_check(req->td, PRIV_KLD_LOAD);
	if (error == 0)
		error = sysctl_wire_old_buffer(req, 0);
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
sysctl_control(SYSCTL_HANDLER_ARGS)
{
	struct rerand_control rc;
	struct rerand_module *rm;
	int error;

	error = priv_check(req->td, PRIV_KLD_LOAD);
	if (error != 0)
		return (error);
	if (req->newptr == NULL || req->newlen != sizeof(rc))
		return (EINVAL);
	error = SYSCTL_IN(req, &rc, sizeof(rc));
	if (error != 0)
		return (error);
	if (rc.rc_enable &&
	    (rc.rc_period_ms == 0 || rc.rc_period_ms > RERAND_PERIOD_MAX))
		return (EINVAL);

	error = ENOENT;
	sx_xlock(&rerand_lock);
	TAILQ_FOREACH (rm, &rerand_modules, rm_link) {
		if (strncmp(rm->rm_status.rs_name, rc.rc_name,
			RERAND_NAME_SIZE) != 0)
			continue;
		rm->rm_status.rs_enabled = rc.rc_enable != 0;
		if (rc.rc_enable)
			rm->rm_status.rs_period_ms = rc.rc_period_ms;
		rerand_schedule(rm);
		error = 0;
	}
	sx_xunlock(&rerand_lock);
	return (error);
}
SYSCTL_PROC(_security_rerand, OID_AUTO, control,
    CTLTYPE_OPAQUE | CTLFLAG_WR | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_control, "S,rerand_control", "Starts or stops a module's moves");
