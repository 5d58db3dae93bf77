/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What another module may link to in an isolated one.  Only a gate picks a
 * principal, so no other function may be called from outside.  The kernel
 * linker resolves even static symbols, so this cannot be settled in the build.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/linker.h>

#include "../cfi/cfi_internal.h"
#include "lxfi.h"

__typeof(linker_file_lookup_symbol) lxfi_link_import;

static bool
lacks_gate(linker_file_t lf, uintptr_t address)
{
	const struct lxfi_grant *grant, *end;
	const Elf_Sym *symbols;

	if (lf == linker_kernel_file ||
	    linker_file_lookup_set(lf, LXFI_GRANT_SET, &grant, &end, NULL) != 0)
		return (false);

	/* The CALL of a module's own pointers has no contract's hash. */
	for (; grant < end; grant++) {
		if (grant->lg_base == address && grant->lg_type != LXFI_CALL &&
		    LXFI_KIND(grant->lg_type) == LXFI_CALL)
			return (false);
	}
	for (long i = cfi_scan_symbols(lf, &symbols); i-- > 0;) {
		if (symbols[i].st_value == address &&
		    ELF_ST_TYPE(symbols[i].st_info) == STT_FUNC)
			return (true);
	}
	return (false);
}

/* In place of the linker's lookup of a symbol that a module leaves undefined.
 */
caddr_t
lxfi_link_import(linker_file_t lf, const char *name, int deps)
{
	caddr_t address = linker_file_lookup_symbol(lf, name, deps);

	for (int i = 0; address != NULL && i < lf->ndeps; i++) {
		if (!lacks_gate(lf->deps[i], (uintptr_t)address))
			continue;
		printf(
		    "lxfi: %s uses %s, which has no gate in the isolated %s; "
		    "declare it with 'export', see lxfi(5)\n",
		    lf->filename, name, lf->deps[i]->filename);
		return (NULL);
	}
	return (address);
}
