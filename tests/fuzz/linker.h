/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Stands in for the kernel linker: lays out a sound module's sections, and
 * fills in its pointers.  No code runs, so other relocations are passed over.
 */

#include <sys/mman.h>
#include <sys/stat.h>

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE	      4096
#define FUNCTION_SIZE 16

struct linked {
	const char *file;
	const Elf64_Shdr *sections;
	char *memory;
	size_t size;
	size_t *offsets; /* of each section, in memory */
	bool *relocated; /* for each four bytes of memory */
};

/* Every symbol that a module lacks is one of these functions. */
static _Alignas(FUNCTION_SIZE) char kernel_text[PAGE];

static const Elf64_Ehdr *
header_of(const struct linked *module)
{
	return ((const Elf64_Ehdr *)module->file);
}

static void
relocate(struct linked *module, const Elf64_Shdr *section)
{
	const Elf64_Rela *rela = (const void *)(module->file +
	    section->sh_offset);
	const Elf64_Sym *symbols = (const void *)(module->file +
	    module->sections[section->sh_link].sh_offset);

	for (size_t n = section->sh_size / sizeof(*rela); n > 0; n--, rela++) {
		size_t number = ELF64_R_SYM(rela->r_info);
		size_t at = module->offsets[section->sh_info] + rela->r_offset;
		const Elf64_Sym *symbol = &symbols[number];
		uintptr_t value = rela->r_addend;

		if (ELF64_R_TYPE(rela->r_info) != R_X86_64_64)
			continue;
		if (symbol->st_shndx == SHN_UNDEF ||
		    symbol->st_shndx >= SHN_LORESERVE)
			value += (uintptr_t)kernel_text +
			    (1 + number % 128) * FUNCTION_SIZE;
		else
			value += (uintptr_t)module->memory +
			    module->offsets[symbol->st_shndx] +
			    symbol->st_value;
		memcpy(module->memory + at, &value, sizeof(value));
		module->relocated[at / 4] = module->relocated[at / 4 + 1] =
		    true;
	}
}

static void
link_module(struct linked *module, const char *path)
{
	const Elf64_Shdr *sections;
	struct stat status;
	int fd = open(path, O_RDONLY), count;

	if (fd == -1 || fstat(fd, &status) == -1 ||
	    (module->file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE,
		 fd, 0)) == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	module->sections = sections = (const void *)(module->file +
	    header_of(module)->e_shoff);
	count = header_of(module)->e_shnum;
	module->offsets = calloc(count, sizeof(*module->offsets));
	for (int i = 0; i < count; i++) {
		if ((sections[i].sh_flags & SHF_ALLOC) == 0)
			continue;
		if (sections[i].sh_addralign > 1)
			module->size += -module->size %
			    sections[i].sh_addralign;
		module->offsets[i] = module->size;
		module->size += sections[i].sh_size;
	}
	module->size += -module->size % PAGE;
	module->memory = memset(aligned_alloc(PAGE, module->size), 0,
	    module->size);
	module->relocated = calloc(module->size / 4, sizeof(bool));
	for (int i = 0; i < count; i++)
		if ((sections[i].sh_flags & SHF_ALLOC) != 0 &&
		    sections[i].sh_type != SHT_NOBITS)
			memcpy(module->memory + module->offsets[i],
			    module->file + sections[i].sh_offset,
			    sections[i].sh_size);
	for (int i = 0; i < count; i++)
		if (sections[i].sh_type == SHT_RELA &&
		    (sections[sections[i].sh_info].sh_flags & SHF_ALLOC) != 0)
			relocate(module, &sections[i]);
}

/* Returns where a section was put, or NULL if the module has no such one. */
static void *
find_section(const struct linked *module, const char *name, size_t *size)
{
	const char *names = module->file +
	    module->sections[header_of(module)->e_shstrndx].sh_offset;

	for (int i = 0; i < header_of(module)->e_shnum; i++) {
		if (strcmp(names + module->sections[i].sh_name, name) == 0) {
			*size = module->sections[i].sh_size;
			return (module->memory + module->offsets[i]);
		}
	}
	*size = 0;
	return (NULL);
}
