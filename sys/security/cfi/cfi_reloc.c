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
int cfi_link_lookup(linker_file_t lf, const char *name, c_linker_sym_t *found);
__typeof(cfi_link_lookup) cfi_link_lookup_real;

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

/* Most searches fail, and the linker's own calls strcmp() for every symbol. */
int
cfi_link_lookup(linker_file_t lf, const char *name, c_linker_sym_t *found)
{
	const Elf_Sym *symbols;
	long count = cfi_scan_symbols(lf, &symbols);
	caddr_t names;

	cfi_scan_names(lf, &names);
	for (long i = 0; i < count; i++) {
		const char *other = names + symbols[i].st_name;

		if (other[0] != name[0] ||
		    (name[0] != '\0' && other[1] != name[1]))
			continue;
		if (symbols[i].st_shndx != SHN_UNDEF &&
		    strcmp(other, name) == 0)
			return (cfi_link_lookup_real(lf, name, found));
	}
	return (ENOENT);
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
