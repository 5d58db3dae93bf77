/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Brings the kernel, and then each module that is loaded, into the policy.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/linker.h>

#include <machine/cpu.h>
#include <machine/md_var.h>

#include "cfi_internal.h"

#define FACT_WORDS (sizeof(struct cfi_fact) / sizeof(void *))

SET_DECLARE(cfi_doors, const char);

/* Before the preloaded modules are linked, at SI_ORDER_MIDDLE. */
static void
cfi_link_init(void *arg __unused)
{
	cfi_policy_init((struct cfi_binary){ .image = cfi_kernel_image,
	    .start = (uintptr_t)btext,
	    .size = (uintptr_t)_end - (uintptr_t)btext,
	    .doors = (const void *)SET_BEGIN(cfi_doors),
	    .ndoors = SET_COUNT(cfi_doors) / FACT_WORDS });
}
SYSINIT(cfi_link, SI_SUB_KLD, SI_ORDER_FIRST, cfi_link_init, NULL);

void
cfi_module_join(linker_file_t lf, const struct cfi_image *image, bool foreign)
{
	static const struct cfi_image no_image = {
		.ci_kind = CFI_IMAGE_MODULE
	};
	struct cfi_binary module = { .image = image != NULL ? image : &no_image,
		.start = (uintptr_t)lf->address,
		.size = lf->size };
	int words;

	if (foreign)
		cfi_scan_end(lf, &module.foreign);
	if (linker_file_lookup_set(lf, CFI_DOOR_SET, &module.doors, NULL,
		&words) == 0)
		module.ndoors = words / FACT_WORDS;
	cfi_policy_admit(module);
	if (foreign)
		cfi_admit_announce(lf);
	cfi_flow_free(module.foreign.facts.at);
	cfi_flow_free(module.foreign.targets.at);
}

void
cfi_module_leave(linker_file_t lf)
{
	const struct cfi_binary *module = cfi_policy_module_at(
	    (uintptr_t)lf->address);

	if (module != NULL)
		cfi_policy_evict(module);
}

/* Needs no lock: the kernel's tables are never freed. */
static int
sysctl_kernel_targets(SYSCTL_HANDLER_ARGS)
{
	u_long count = 0;

	for (size_t i = 0; i < cfi_kernel_image->ci_nsets; i++)
		count += cfi_set_count(&cfi_kernel_image->ci_sets[i]);
	return (sysctl_handle_long(oidp, &count, 0, req));
}
SYSCTL_PROC(_security_cfi, OID_AUTO, kernel_targets,
    CTLTYPE_ULONG | CTLFLAG_RD | CTLFLAG_MPSAFE, NULL, 0, sysctl_kernel_targets,
    "LU", "Members of the kernel's own sets, with those that modules add");
