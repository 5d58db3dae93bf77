/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Tells fbt where a movable module's functions are.  A probe goes in the body,
 * so that it sees calls from inside the module too.  Every mapping shares the
 * patched page, and companions/rerand_dtrace.c knows the breakpoint by its
 * fixed address, so the module goes on moving.
 *
 * The kernel's rerand_* functions get no probes, since DTrace's own modules
 * call them from inside one.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/malloc.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_param.h>

#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_probes.h>

#define SUFFIX_LENGTH (sizeof(RERAND_BODY_SUFFIX) - 1)

long cfi_scan_symbols(linker_file_t, const Elf_Sym **);
long cfi_scan_names(linker_file_t, caddr_t *);

struct body {
	linker_symval_t symbol;
	int index; /* for CTF's types, which go with the wrapper's symbol */
};

struct listing {
	linker_function_nameval_callback_t callback;
	void *argument;
	struct body *bodies; /* by name */
	size_t count;
};

size_t
rerand_name_length(const char *name)
{
	size_t length;

	length = strlen(name);
	if (length > SUFFIX_LENGTH &&
	    strcmp(name + length - SUFFIX_LENGTH, RERAND_BODY_SUFFIX) == 0)
		length -= SUFFIX_LENGTH;
	return (length);
}

static int
by_name(const void *left, const void *right)
{
	const char *a = ((const struct body *)left)->symbol.name;
	const char *b = ((const struct body *)right)->symbol.name;
	size_t length = rerand_name_length(a), other = rerand_name_length(b);

	return (length != other ? (int)(length - other) : memcmp(a, b, length));
}

static void
find_bodies(linker_file_t lf, struct listing *listing)
{
	const Elf_Sym *symbols;
	const char *name;
	caddr_t names;
	long total;

	total = cfi_scan_symbols(lf, &symbols);
	cfi_scan_names(lf, &names);
	listing->bodies = mallocarray(total, sizeof(struct body), M_RERAND,
	    M_WAITOK);
	for (long i = 0; i < total; i++) {
		name = names + symbols[i].st_name;
		if (name[rerand_name_length(name)] != '\0')
			listing->bodies[listing->count++] = (struct body){
				{ name, (caddr_t)symbols[i].st_value,
				    symbols[i].st_size },
				i
			};
	}
	qsort(listing->bodies, listing->count, sizeof(struct body), by_name);
}

static bool
has_prefix(const char *name, const char *prefix)
{
	return (strncmp(name, prefix, strlen(prefix)) == 0);
}

static int
offer(linker_file_t lf, int index, linker_symval_t *symbol, void *argument)
{
	const struct listing *listing = argument;
	struct body *body, key = { .symbol = *symbol };

	if (has_prefix(symbol->name, "__rerand_") ||
	    (lf == linker_kernel_file && has_prefix(symbol->name, "rerand_")))
		return (0);
	body = bsearch(&key, listing->bodies, listing->count, sizeof(key),
	    by_name);
	if (body == NULL)
		return (
		    listing->callback(lf, index, symbol, listing->argument));
	body->index = index;
	return (0);
}

int
rerand_list_bodies(linker_file_t lf,
    linker_function_nameval_callback_t callback, void *argument)
{
	struct listing listing = { callback, argument, NULL, 0 };
	void *image;
	int error;

	if (lf != linker_kernel_file &&
	    linker_file_lookup_set(lf, RERAND_IMAGE_SET, &image, NULL, NULL) ==
		0)
		find_bodies(lf, &listing);
	error = linker_file_function_listall(lf, offer, &listing);
	for (size_t i = 0; i < listing.count && error == 0; i++)
		error = callback(lf, listing.bodies[i].index,
		    &listing.bodies[i].symbol, argument);
	free(listing.bodies, M_RERAND);
	return (error);
}

int
rerand_list_near(linker_file_t lf, linker_function_nameval_callback_t callback,
    void *argument)
{
	struct listing listing = { callback, argument, NULL, 0 };

	if ((vm_offset_t)lf->address < KERNBASE)
		return (0);
	return (linker_file_function_listall(lf, offer, &listing));
}
