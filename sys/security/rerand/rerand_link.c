/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Gives a position-independent module a random address for its fixed part.
 *
 * The kernel linker, or the boot loader, puts a module near the kernel as ever.
 * Before its first relocation, the same pages are mapped again at a random
 * address, its home.  From then on the linker is shown the home wherever it
 * looks up a symbol, a section or a set, so all pointers lead there.
 *
 *	near the kernel		never executable; frees the pages; in minidumps
 *	home			linker_file.address; what runs and is pointed to
 *
 * adelie-rerand.rules puts these functions in place of the linker's own.  They
 * run under its lock, and its struct elf_file begins with a linker_file.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/linker.h>

#include <vm/vm.h>
#include <vm/pmap.h>

#include <machine/elf.h>

#include <security/cfi/cfi.h>
#include <security/cfi/cfi_internal.h>
#include <security/rerand/rerand_internal.h>

struct home {
	LIST_ENTRY(home) link;
	const struct linker_file *file;
	vm_offset_t linked;
};

Elf_Addr rerand_link_base(linker_file_t, int section);
Elf_Addr rerand_link_base_real(linker_file_t, int section);
void rerand_link_symbols(linker_file_t);
void rerand_link_symbols_real(linker_file_t);
int rerand_link_set(linker_file_t, const char *, void ***, void ***, int *);
int rerand_link_set_real(linker_file_t, const char *, void ***, void ***,
    int *);
void rerand_link_range(linker_file_t, vm_offset_t, vm_offset_t, vm_prot_t);
void rerand_link_range_real(linker_file_t, vm_offset_t, vm_offset_t, vm_prot_t);

static LIST_HEAD(, home) homes = LIST_HEAD_INITIALIZER(homes);

static struct home *
find_home(const struct linker_file *lf)
{
	struct home *home;

	if (!rerand_space_contains((vm_offset_t)lf->address))
		return (NULL);
	LIST_FOREACH (home, &homes, link) {
		if (home->file == lf)
			break;
	}
	return (home);
}

/* Where the linker itself has the module. */
vm_offset_t
rerand_linked_address(const struct linker_file *lf)
{
	const struct home *home = find_home(lf);

	return (home != NULL ? home->linked : (vm_offset_t)lf->address);
}

/* VNET and DPCPU variables lie elsewhere, and stay there. */
static vm_offset_t
shift(const struct linker_file *lf, vm_offset_t linked, vm_offset_t address)
{
	if (address - linked > lf->size)
		return (address);
	return (address - linked + (vm_offset_t)lf->address);
}

/* Foreign code may use any module, and reaches only 2 GB. */
static bool
can_go_anywhere(linker_file_t lf)
{
	return (!cfi_admit_any() &&
	    rerand_link_set_real(lf, RERAND_ANYWHERE_SET, NULL, NULL, NULL) ==
		0);
}

/* A page of zeros comes first, for the reason in cfi_margin.c. */
static void
home_create(linker_file_t lf)
{
	struct home *home;
	pt_entry_t *entries;
	vm_offset_t start;
	size_t pages;

	home = malloc(sizeof(*home), M_RERAND, M_WAITOK);
	home->file = lf;
	home->linked = (vm_offset_t)lf->address;

	/* As in the linker's own mapping, ifunc resolvers run amid the writes.
	 */
	pages = howmany(lf->size, PAGE_SIZE);
	entries = mallocarray(1 + pages, sizeof(*entries), M_RERAND, M_WAITOK);
	entries[0] = rerand_space_entry(vtophys(zero_region), VM_PROT_READ);
	for (size_t i = 0; i < pages; i++)
		entries[1 + i] = rerand_space_entry(vtophys(
							home->linked + ptoa(i)),
		    VM_PROT_ALL);
	sx_xlock(&rerand_lock);
	start = rerand_space_map(entries, 1 + pages, M_WAITOK);
	sx_xunlock(&rerand_lock);
	free(entries, M_RERAND);
	if (start == 0)
		panic("rerand: %s: no address is free", lf->filename);

	LIST_INSERT_HEAD(&homes, home, link);
	lf->address = (caddr_t)start + PAGE_SIZE;
}

/* When nothing will use the module again, loaded or not. */
void
rerand_link_release(const struct linker_file *lf)
{
	struct home *home = find_home(lf);

	if (home == NULL)
		return;
	sx_xlock(&rerand_lock);
	rerand_space_unmap((vm_offset_t)lf->address - PAGE_SIZE,
	    PAGE_SIZE + round_page(lf->size));
	rerand_space_flush();
	sx_xunlock(&rerand_lock);
	LIST_REMOVE(home, link);
	free(home, M_RERAND);
}

/* The linker defines its last symbols here, before each pass of relocations. */
void
rerand_link_symbols(linker_file_t lf)
{
	const Elf_Sym *symbols;
	vm_offset_t linked;
	long count;

	rerand_link_symbols_real(lf);
	if (find_home(lf) != NULL || !can_go_anywhere(lf))
		return;
	linked = (vm_offset_t)lf->address;
	home_create(lf);
	count = cfi_scan_symbols(lf, &symbols);
	for (Elf_Sym *symbol = __DECONST(Elf_Sym *, symbols); count > 0;
	    symbol++, count--) {
		if (symbol->st_shndx != SHN_ABS)
			symbol->st_value = shift(lf, linked, symbol->st_value);
	}
}

/* The address of the section that a relocation applies to. */
Elf_Addr
rerand_link_base(linker_file_t lf, int section)
{
	return (shift(lf, rerand_linked_address(lf),
	    rerand_link_base_real(lf, section)));
}

int
rerand_link_set(linker_file_t lf, const char *name, void ***startp,
    void ***stopp, int *countp)
{
	vm_offset_t linked = rerand_linked_address(lf);
	int error;

	error = rerand_link_set_real(lf, name, startp, stopp, countp);
	if (error == 0 && startp != NULL)
		*startp = (void **)shift(lf, linked, (vm_offset_t)*startp);
	if (error == 0 && stopp != NULL)
		*stopp = (void **)shift(lf, linked, (vm_offset_t)*stopp);
	return (error);
}

static void
protect_home(const struct linker_file *lf, vm_offset_t offset, vm_size_t size,
    vm_prot_t prot)
{
	sx_xlock(&rerand_lock);
	rerand_space_protect((vm_offset_t)lf->address + offset, size, prot);
	sx_xunlock(&rerand_lock);
}

/* The linker protects a range of its own mapping. */
void
rerand_link_range(linker_file_t lf, vm_offset_t start, vm_offset_t end,
    vm_prot_t prot)
{
	const struct home *home = find_home(lf);

	if (home != NULL && start < end) {
		protect_home(lf, start - home->linked, end - start, prot);
		prot &= ~VM_PROT_EXECUTE;
	}
	rerand_link_range_real(lf, start, end, prot);
}

/* Protects pages of a module at home, near the kernel and in the direct map. */
int
rerand_link_protect(const struct linker_file *lf, vm_offset_t start,
    vm_size_t size, vm_prot_t prot)
{
	vm_offset_t offset = start - (vm_offset_t)lf->address;

	if (find_home(lf) != NULL)
		protect_home(lf, offset, size, prot);
	return (cfi_protect(rerand_linked_address(lf) + offset, size, prot));
}

/* The linker would cut a value down to 32 bits without a word. */
bool
rerand_link_reaches(linker_file_t lf, uintptr_t base, const void *relocation,
    int (*lookup)(linker_file_t, size_t, int, uintptr_t *))
{
	const Elf_Rela *rela = relocation;
	const Elf_Sym *symbols;
	Elf_Addr value;
	caddr_t names;
	u_int type;

	type = ELF_R_TYPE(rela->r_info);
	if ((type != R_X86_64_PC32 && type != R_X86_64_PLT32 &&
		type != R_X86_64_32S) ||
	    lookup(lf, ELF_R_SYM(rela->r_info), 1, &value) != 0)
		return (true);
	value += rela->r_addend;
	if (type != R_X86_64_32S)
		value -= base + rela->r_offset;
	if ((int64_t)value == (int32_t)value)
		return (true);
	cfi_scan_symbols(lf, &symbols);
	cfi_scan_names(lf, &names);
	printf("rerand: %s: cannot reach %s, more than 2 GB away; "
	       "build it position-independent, without RERAND_NEAR\n",
	    lf->filename, names + symbols[ELF_R_SYM(rela->r_info)].st_name);
	return (false);
}
