/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Reads the head of a file's struct cfi_image, which needs no relocation.
 */

#include <sys/types.h>

#include <security/cfi/cfi_door.h>

#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "kldcheck.h"

#define HEAD_SIZE offsetof(struct cfi_image, ci_sets)

static Elf_Scn *
find_section(Elf *elf, const char *wanted, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	const char *name;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return (NULL);
	while ((section = elf_nextscn(elf, section)) != NULL)
		if (gelf_getshdr(section, header) != NULL &&
		    (name = elf_strptr(elf, names, header->sh_name)) != NULL &&
		    strcmp(name, wanted) == 0)
			break;
	return (section);
}

static bool
find_symbol(Elf *elf, const char *wanted, GElf_Sym *symbol)
{
	GElf_Shdr header;
	Elf_Data *table = elf_getdata(find_section(elf, ".symtab", &header),
	    NULL);

	for (int i = 0; gelf_getsym(table, i, symbol) != NULL; i++) {
		const char *name = elf_strptr(elf, header.sh_link,
		    symbol->st_name);

		if (name != NULL && strcmp(name, wanted) == 0)
			return (true);
	}
	return (false);
}

static bool
has_section(Elf *elf, const char *name)
{
	GElf_Shdr header;

	return (find_section(elf, name, &header) != NULL);
}

static bool
read_head(Elf *elf, int fd, struct cfi_image *image)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	return (find_symbol(elf, "cfi_image", &symbol) &&
	    gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &header) != NULL &&
	    pread(fd, image, HEAD_SIZE,
		header.sh_offset + symbol.st_value - header.sh_addr) ==
		HEAD_SIZE);
}

struct identity
identify(const char *path)
{
	struct identity found = { .type = ET_NONE };
	struct cfi_image image;
	GElf_Ehdr header;
	Elf *elf;
	int fd = open(path, O_RDONLY);

	if (fd == -1)
		err(EXIT_TROUBLE, "%s", path);
	(void)elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (gelf_getehdr(elf, &header) != NULL &&
	    header.e_machine == EM_X86_64) {
		found.type = header.e_type;
		found.has_foreign_code = !has_section(elf, CFI_IMAGE_SECTION);
		found.has_policy = (!found.has_foreign_code ||
				       has_section(elf, CFI_MIXED_SECTION)) &&
		    read_head(elf, fd, &image);
	}
	if (found.has_policy) {
		found.version = image.ci_version;
		found.kind = image.ci_kind;
		found.kernel = image.ci_kernel;
	}
	elf_end(elf);
	close(fd);
	return (found);
}
