/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Makes a root directory for "pmcstat -r".
 *
 * pmcstat(8) takes a module's code to be one section, at the module's start. So
 * the new root has a copy of each loaded module in which every function's value
 * is its offset from there.  All else in it is a link into the real root.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/stat.h>

#include <security/rerand/rerand_format.h>

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <libxo/xo.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols.h"

struct object {
	const char *path;
	char *bytes; /* with a NUL after them */
	size_t size;
	Elf64_Shdr *sections;
	size_t count;
};

static void __dead2
damaged(const struct object *object)
{
	xo_errx(EXIT_FAILURE, "%s: is not a kernel module", object->path);
}

static void *
extent(const struct object *object, uint64_t offset, uint64_t size)
{
	if (offset > object->size || size > object->size - offset)
		damaged(object);
	return (object->bytes + offset);
}

static bool
read_object(struct object *object)
{
	struct stat sb;
	int fd;

	if ((fd = open(object->path, O_RDONLY)) == -1) {
		xo_warn("%s", object->path);
		return (false);
	}
	if (fstat(fd, &sb) != 0 ||
	    (object->bytes = calloc(1, sb.st_size + 1)) == NULL ||
	    read(fd, object->bytes, sb.st_size) != sb.st_size)
		xo_err(EXIT_FAILURE, "%s", object->path);
	object->size = sb.st_size;
	close(fd);
	return (true);
}

/* The kernel's linker and the boot loader both place sections in order. */
static void
place_sections(struct object *object)
{
	const Elf64_Ehdr *header = extent(object, 0, sizeof(*header));
	const char *name;
	uint64_t next = 0;

	if (!IS_ELF(*header) || header->e_type != ET_REL ||
	    header->e_shstrndx >= header->e_shnum)
		damaged(object);
	object->count = header->e_shnum;
	object->sections = extent(object, header->e_shoff,
	    object->count * sizeof(Elf64_Shdr));
	for (Elf64_Shdr *s = object->sections;
	    s < object->sections + object->count; s++) {
		if ((s->sh_flags & SHF_ALLOC) == 0 || s->sh_size == 0 ||
		    s->sh_type == SHT_NOTE)
			continue;
		s->sh_addr = roundup(next, MAX(s->sh_addralign, 1));
		next = s->sh_addr + s->sh_size;
		name = extent(object,
		    object->sections[header->e_shstrndx].sh_offset + s->sh_name,
		    0);
		if (strcmp(name, RERAND_TEXT_SECTION) == 0)
			s->sh_flags |= SHF_EXECINSTR;
	}
}

static void
place_functions(const struct object *object, const Elf64_Shdr *table)
{
	Elf64_Sym *symbol = extent(object, table->sh_offset, table->sh_size);

	for (size_t n = table->sh_size / sizeof(*symbol); n > 0;
	    n--, symbol++) {
		if (symbol->st_shndx >= object->count ||
		    (object->sections[symbol->st_shndx].sh_flags &
			SHF_EXECINSTR) == 0)
			continue;
		symbol->st_value += object->sections[symbol->st_shndx].sh_addr;
		if (symbol->st_size != 0)
			symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(
							    symbol->st_info),
			    STT_FUNC);
	}
}

/* The real directory is given with its last slash. */
static void
link_entries(int root, const char *real)
{
	const struct dirent *entry;
	char path[MAXPATHLEN + MAXNAMLEN + 1];
	DIR *directory;

	if ((directory = opendir(real)) == NULL)
		xo_err(EXIT_FAILURE, "%s", real);
	while ((entry = readdir(directory)) != NULL) {
		snprintf(path, sizeof(path), "%s%s", real, entry->d_name);
		if (strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0 &&
		    symlinkat(path, root, path + 1) != 0)
			xo_err(EXIT_FAILURE, "a link to %s", path);
	}
	closedir(directory);
}

/* Turns each link on the way to a file into a directory of links. */
static void
open_way(int root, const char *file)
{
	char path[MAXPATHLEN];
	struct stat sb;
	size_t length;

	for (const char *end = file; (end = strchr(end + 1, '/')) != NULL;) {
		length = end - file;
		strlcpy(path, file, length + 1);
		if (fstatat(root, path + 1, &sb, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(sb.st_mode))
			continue;
		if (unlinkat(root, path + 1, AT_RESOLVE_BENEATH) != 0 ||
		    mkdirat(root, path + 1, 0777) != 0)
			xo_err(EXIT_FAILURE, "a directory for %s", path);
		strlcpy(path, file, length + 2);
		link_entries(root, path);
	}
}

static void
copy_module(int root, const char *path)
{
	struct object object = { .path = path };
	int fd;

	if (path[0] != '/' || path[1] == '/' || strstr(path, "/../") != NULL) {
		xo_warnx("%s: left out; load it by its full path", path);
		return;
	}
	if (!read_object(&object))
		return;
	place_sections(&object);
	for (size_t i = 0; i < object.count; i++) {
		if (object.sections[i].sh_type == SHT_SYMTAB)
			place_functions(&object, &object.sections[i]);
	}
	open_way(root, path);
	if (unlinkat(root, path + 1, AT_RESOLVE_BENEATH) != 0 ||
	    (fd = openat(root, path + 1,
		 O_WRONLY | O_CREAT | O_EXCL | O_RESOLVE_BENEATH, 0444)) ==
		-1 ||
	    write(fd, object.bytes, object.size) != (ssize_t)object.size ||
	    close(fd) != 0)
		xo_err(EXIT_FAILURE, "a copy of %s", path);
	free(object.bytes);
}

void
write_symbols(const char *directory)
{
	struct kld_file_stat file;
	int root;

	if (mkdir(directory, 0777) != 0 ||
	    (root = open(directory, O_DIRECTORY)) == -1)
		xo_err(EXIT_FAILURE, "%s", directory);
	link_entries(root, "/");
	for (int id = kldnext(kldnext(0)); id > 0; id = kldnext(id)) {
		file.version = sizeof(file);
		if (kldstat(id, &file) == 0)
			copy_module(root, file.pathname);
	}
	close(root);
}
