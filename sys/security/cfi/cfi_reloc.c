/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Shows a module's symbols and relocations to the protections that need them.
 * adelie-loader.rules puts these functions in place of the kernel linker's.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/linker.h>

#include <machine/elf.h>

#include "cfi_internal.h"
#ifdef RERAND
#include "../rerand/rerand.h"
#endif

__typeof(elf_reloc) cfi_scan_reloc, cfi_scan_reloc_local;
long cfi_scan_symbols_real(linker_file_t lf, const Elf_Sym **symbols);
long cfi_scan_names_real(linker_file_t lf, caddr_t *names);

/* These two are interposed only to make the linker's own callable. */
long
cfi_scan_symbols(linker_file_t lf, const Elf_Sym **symbols)
{
	return (cfi_scan_symbols_real(lf, symbols));
}

long
cfi_scan_names(linker_file_t lf, caddr_t *names)
{
	return (cfi_scan_names_real(lf, names));
}

/* Returns whether the relocation can be applied. */
static bool
inspect(linker_file_t lf __unused, Elf_Addr base, const void *rel,
    int type __unused, elf_lookup_fn lookup __unused)
{
#ifdef CFI_TABLES
	cfi_scan_note(base, rel);
#endif
#ifdef RERAND
	if (type == ELF_RELOC_RELA)
		return (rerand_link_reaches(lf, base, rel, lookup));
#endif
	return (true);
}

int
cfi_scan_reloc(linker_file_t lf, Elf_Addr base, const void *rel, int type,
    elf_lookup_fn lookup)
{
	if (!inspect(lf, base, rel, type, lookup))
		return (-1);
	return (elf_reloc(lf, base, rel, type, lookup));
}

int
cfi_scan_reloc_local(linker_file_t lf, Elf_Addr base, const void *rel, int type,
    elf_lookup_fn lookup)
{
	if (!inspect(lf, base, rel, type, lookup))
		return (-1);
	return (elf_reloc_local(lf, base, rel, type, lookup));
}
