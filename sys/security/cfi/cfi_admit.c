/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The modules that the operator lets in although they have foreign code, with a
 * line of loader.conf:
 *
 *	security.cfi.admit="NAME ..."
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/linker.h>

#include "cfi_admit.h"
#include "cfi_internal.h"

static char CFI_SEALED names[CFI_ADMIT_SIZE] = "";

/* Hides the array from the compiler, which believes that it is empty. */
static const volatile char *CFI_SEALED names_at = names;
#define NAMES __DEQUALIFY(char *, names_at)

/* Before kenv(2) has a copy of the environment, which holds only short values.
 */
static void
cfi_admit_seal(void *arg __unused)
{
	char value[CFI_ADMIT_SIZE + 1] = "";

	TUNABLE_STR_FETCH(CFI_ADMIT_TUNABLE, value, sizeof(value));
	if (strlen(value) >= CFI_ADMIT_SIZE)
		printf("cfi: ignoring " CFI_ADMIT_TUNABLE
		       ": longer than %d characters\n",
		    CFI_ADMIT_SIZE - 1);
	else
		cfi_write(names, value, CFI_ADMIT_SIZE);
}
SYSINIT(cfi_admit_seal, SI_SUB_TUNABLES, SI_ORDER_FIRST, cfi_admit_seal, NULL);

bool
cfi_admit_wanted(const struct linker_file *lf)
{
	return (cfi_admit_lists(NAMES, lf->filename));
}

bool
cfi_admit_any(void)
{
	return (*NAMES != '\0');
}

static int
sysctl_admit(SYSCTL_HANDLER_ARGS)
{
	return (SYSCTL_OUT_STR(req, NAMES));
}
SYSCTL_PROC(_security_cfi, OID_AUTO, admit,
    CTLTYPE_STRING | CTLFLAG_RDTUN | CTLFLAG_NOFETCH | CTLFLAG_MPSAFE, NULL, 0,
    sysctl_admit, "A",
    "Modules that may load with code built without cfi-tables");
