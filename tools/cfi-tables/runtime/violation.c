/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What a hardened program does with a target that its table lacks.
 */

#define _GNU_SOURCE

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime.h"
#include "security/cfi/cfi_format.h"

void cfi_violation(const struct cfi_set *, uintptr_t, uintptr_t)
    __attribute__((visibility("hidden")));

struct search {
	uintptr_t address;
	const char *object;
	uintptr_t base;
};

static int
holds_code(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct search *search = arg;

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    search->address - info->dlpi_addr - segment->p_vaddr <
			segment->p_memsz) {
			search->object = info->dlpi_name;
			search->base = info->dlpi_addr;
			return (1);
		}
	}
	return (0);
}

/* The object whose code has this address; its name is NULL if none has. */
static struct search
locate(uintptr_t address)
{
	struct search search = { .address = address };

	dl_iterate_phdr(holds_code, &search);
	return (search);
}

/* A symbol where one is exported; else an offset that addr2line accepts. */
static void
describe(uintptr_t address)
{
	struct search where = locate(address);
	Dl_info info = { 0 };

	dladdr((void *)address, &info);
	if (info.dli_sname != NULL)
		dprintf(STDERR_FILENO, "%s+%#tx", info.dli_sname,
		    (char *)address - (char *)info.dli_saddr);
	else if (where.object != NULL && info.dli_fname != NULL)
		dprintf(STDERR_FILENO, "%s+%#jx", info.dli_fname,
		    (uintmax_t)(address - where.base));
	else
		dprintf(STDERR_FILENO, "%#jx", (uintmax_t)address);
}

void
cfi_violation(const struct cfi_set *set, uintptr_t target, uintptr_t site)
{
	unsigned targets = 0;

	if (set->cs_flags & CFI_SET_FOREIGN) {
		struct search there = locate(target);
		Dl_info symbol = { 0 };

		/* Other objects can name what this one exports, too. */
		dladdr((void *)target, &symbol);
		if (there.object != NULL &&
		    (there.base != locate(set->cs_thunk).base ||
			(uintptr_t)symbol.dli_saddr == target))
			return;
	}
	for (size_t i = 0; i <= set->cs_mask / sizeof(uintptr_t); i++)
		targets += set->cs_table[i] != 0;
	dprintf(STDERR_FILENO, "cfi: call in ");
	describe(site);
	dprintf(STDERR_FILENO, " may not reach ");
	describe(target);
	dprintf(STDERR_FILENO,
	    "\ncfi: the site calls through %s (%u target%s); pid %d\n",
	    set->cs_name, targets, targets == 1 ? "" : "s", (int)getpid());
	abort();
}

void
cfi_stop_return(uintptr_t check, uintptr_t target)
{
	dprintf(STDERR_FILENO, "cfi: return in ");
	describe(check);
	dprintf(STDERR_FILENO, " may not reach ");
	describe(target);
	dprintf(STDERR_FILENO,
	    "\ncfi: no call there leads to this function; pid %d\n",
	    (int)getpid());
	abort();
}
