/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the kernel says of the loaded modules that have foreign code.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/linker.h>
#include <sys/sbuf.h>

#include "cfi_admit.h"
#include "cfi_internal.h"

void
cfi_admit_announce(const struct linker_file *lf)
{
	size_t open = 0;

	for (size_t i = 0; i < cfi_kernel_image->ci_nsets; i++)
		open += (cfi_kernel_image->ci_sets[i].cs_flags &
			    CFI_SET_FOREIGN) != 0;
	printf(
	    "cfi: %s: admitted by " CFI_ADMIT_TUNABLE
	    "; its foreign code's calls are not checked\n"
	    "cfi: %zu of the kernel's %zu sets now admit %zu more functions\n",
	    lf->filename, open, (size_t)cfi_kernel_image->ci_nsets,
	    cfi_set_count(&cfi_pool));
}

static int
finish(struct sysctl_req *req, struct sbuf *sb)
{
	int error = sbuf_finish(sb);

	if (error == 0)
		error = SYSCTL_OUT_STR(req, sbuf_data(sb));
	sbuf_delete(sb);
	return (error);
}

static int
list_if_admitted(linker_file_t lf, void *sb)
{
	const struct cfi_binary *module = cfi_policy_module_at(
	    (uintptr_t)lf->address);

	if (module != NULL && module->foreign.facts.count > 0)
		sbuf_printf(sb, "%s%s", sbuf_len(sb) > 0 ? " " : "",
		    lf->filename);
	return (0);
}

static int
sysctl_admitted(SYSCTL_HANDLER_ARGS)
{
	struct sbuf *sb = sbuf_new_auto();

	linker_file_foreach(list_if_admitted, sb);
	return (finish(req, sb));
}
SYSCTL_PROC(_security_cfi, OID_AUTO, admitted,
    CTLTYPE_STRING | CTLFLAG_RD | CTLFLAG_MPSAFE, NULL, 0, sysctl_admitted, "A",
    "Loaded modules with code built without cfi-tables");

static int
sysctl_pool_targets(SYSCTL_HANDLER_ARGS)
{
	u_long count = cfi_set_count(&cfi_pool);

	return (sysctl_handle_long(oidp, &count, 0, req));
}
SYSCTL_PROC(_security_cfi, OID_AUTO, pool_targets,
    CTLTYPE_ULONG | CTLFLAG_RD | CTLFLAG_MPSAFE, NULL, 0, sysctl_pool_targets,
    "LU", "Functions that admitted modules add to every open set");

static int
sysctl_open_sets(SYSCTL_HANDLER_ARGS)
{
	struct sbuf *sb = sbuf_new_auto();

	for (size_t i = 0; i < cfi_kernel_image->ci_nsets; i++)
		if (cfi_kernel_image->ci_sets[i].cs_flags & CFI_SET_FOREIGN)
			sbuf_printf(sb, "%s\n",
			    cfi_kernel_image->ci_sets[i].cs_name);
	return (finish(req, sb));
}
SYSCTL_PROC(_security_cfi, OID_AUTO, open_sets,
    CTLTYPE_STRING | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_open_sets, "A", "The kernel's sets that admitted modules widen");
