/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: find_leaks shown MODULE [STACK-ADDRESS]
 *        find_leaks kept MODULE COMMAND
 *
 * Learns from /dev/kmem where a module that stands still is mapped, and prints
 * each place that gives this away.  It exits 1 if there is one.
 *
 * "shown" searches every sysctl, in binary and as text, which includes the
 * message buffer and each process's state and stack; kldstat(2); kldsym(2) for
 * each name on standard input; and standard input itself.  "kept" runs a
 * command that moves the module, then has rerand_test.ko search kernel memory
 * for the old addresses.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/sysctl.h>
#include <sys/user.h>

#include <security/rerand/rerand_format.h>

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "module/rerand_test.h"

#define TROUBLE	    2
#define STACK_REACH (4 * PAGE_SIZE)

static struct rerand_test_range secrets[RERAND_SLOTS + 1];
static size_t nsecrets;
static char buffer[16 << 20];
static int leaks;

static void
add_secret(uint64_t start, uint64_t size)
{
	secrets[nsecrets++] = (struct rerand_test_range){ -start, size };
}

static uint64_t
look_up(int file, char *name)
{
	struct kld_sym_lookup lookup = { .version = sizeof(lookup),
		.symname = name };

	return (
	    kldsym(file, KLDSYM_LOOKUP, &lookup) == 0 ? lookup.symvalue : 0);
}

static void
learn_mappings(int file)
{
	static char symbol[] = RERAND_IMAGE_SYMBOL;
	struct rerand_image image;
	uint64_t size;
	int fd;

	if ((fd = open("/dev/kmem", O_RDONLY)) == -1 ||
	    pread(fd, &image, sizeof(image), look_up(file, symbol)) !=
		sizeof(image))
		err(TROUBLE, "the module's image");
	size = 0;
	for (int part = 0; part < RERAND_PARTS; part++)
		size += image.ri_parts[part].re_size;
	for (int slot = 0; slot < RERAND_SLOTS; slot++) {
		if (image.ri_displacement[slot] != 0)
			add_secret(image.ri_parts[RERAND_TEXT].re_start +
				image.ri_displacement[slot],
			    size);
	}
	if (nsecrets == 0)
		errx(TROUBLE, "the module has no mapping");
}

static void
check(const char *place, uint64_t word)
{
	for (size_t i = 0; i < nsecrets; i++) {
		if (rerand_test_within(&secrets[i], word)) {
			printf("%s has %#lx\n", place, word);
			leaks++;
		}
	}
}

/* The buffer has room for a terminator. */
static void
search_buffer(const char *place, size_t size)
{
	uint64_t word;

	buffer[size] = '\0';
	for (size_t at = 0; at + sizeof(word) <= size; at++) {
		memcpy(&word, buffer + at, sizeof(word));
		check(place, word);
		if (buffer[at] == 'f' && buffer[at + 1] == 'f')
			check(place, strtoull(buffer + at, NULL, 16));
		else if (buffer[at] == '1' && buffer[at + 1] == '8')
			check(place, strtoull(buffer + at, NULL, 10));
	}
}

static size_t
read_sysctl(const int *name, u_int length, void *to, size_t room)
{
	return (sysctl(name, length, to, &room, NULL, 0) == 0 ? room : 0);
}

static void
search_sysctls(void)
{
	int query[CTL_MAXNAME + 2] = { CTL_SYSCTL, 0, CTL_KERN },
				*name = query + 2;
	char text[256];
	u_int count, length;

	for (count = 0, length = 1;; count++) {
		query[1] = CTL_SYSCTL_NEXT;
		length = read_sysctl(query, length + 2, name,
			     CTL_MAXNAME * sizeof(int)) /
		    sizeof(int);
		if (length == 0)
			break;
		query[1] = CTL_SYSCTL_NAME;
		read_sysctl(query, length + 2, text, sizeof(text));
		search_buffer(text,
		    read_sysctl(name, length, buffer, sizeof(buffer) - 1));
	}
	if (count < 1000)
		errx(TROUBLE, "found only %u sysctls", count);
}

/* These need an argument or are marked to be skipped, so no walk finds them. */
static void
search_unlisted(void)
{
	static const char *const names[] = { "kern.msgbuf",
		"kern.function_list", "vm.pmap.kernel_maps", "kern.file",
		"vm.objects" };
	static struct kinfo_proc threads[4096];
	int name[] = { CTL_KERN, KERN_PROC,
		KERN_PROC_PROC | KERN_PROC_INC_THREAD, 0 };
	size_t size, total;

	for (size_t i = 0; i < nitems(names); i++) {
		size = sizeof(buffer) - 1;
		if (sysctlbyname(names[i], buffer, &size, NULL, 0) == 0)
			search_buffer(names[i], size);
	}
	if ((total = read_sysctl(name, 3, threads, sizeof(threads))) == 0)
		err(TROUBLE, "kern.proc");
	memcpy(buffer, threads, total);
	search_buffer("kern.proc", total);
	name[2] = KERN_PROC_KSTACK;
	for (size_t i = 0; i < total / sizeof(*threads); i++) {
		if (name[3] == threads[i].ki_pid && i > 0)
			continue;
		name[3] = threads[i].ki_pid;
		search_buffer("kern.proc.kstack",
		    read_sysctl(name, 4, buffer, sizeof(buffer) - 1));
	}
}

static void
search_linker_and_input(int file)
{
	struct kld_file_stat stat;
	char *next, *word;

	for (int id = kldnext(0); id > 0; id = kldnext(id)) {
		stat.version = sizeof(stat);
		if (kldstat(id, &stat) != 0)
			err(TROUBLE, "kldstat");
		check("kldstat", (uintptr_t)stat.address);
	}
	search_buffer("input", fread(buffer, 1, sizeof(buffer) - 1, stdin));
	for (next = buffer; (word = strsep(&next, "\n")) != NULL;)
		check("kldsym", look_up(file, word));
}

static void
search_memory(const char *command)
{
	uint64_t found;
	size_t size;

	if (system(command) != 0)
		errx(TROUBLE, "'%s' failed", command);
	for (size_t i = 0; i < nsecrets; i++) {
		size = sizeof(found);
		if (sysctlbyname(RERAND_TEST_SCAN, &found, &size, &secrets[i],
			sizeof(*secrets)) != 0)
			err(TROUBLE, RERAND_TEST_SCAN);
		if (found != 0)
			printf("kernel memory has %lu; see the console\n",
			    found);
		leaks += found;
	}
}

int
main(int argc, char **argv)
{
	int file;

	if (argc < 3 || (file = kldfind(argv[2])) == -1)
		errx(TROUBLE, "name a search and a loaded module");
	learn_mappings(file);
	if (strcmp(argv[1], "kept") == 0 && argc == 4)
		search_memory(argv[3]);
	else {
		if (argc == 4)
			add_secret(strtoull(argv[3], NULL, 0) - STACK_REACH,
			    2 * STACK_REACH);
		search_sysctls();
		search_unlisted();
		search_linker_and_input(file);
	}
	return (leaks != 0);
}
