/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: module [LIBFUZZER-OPTION...] --FILE.ko...
 *
 * Fuzzes the kernel's loader.  An input is a list of edits to the metadata of
 * the last module; the others stay loaded.  The module must then be refused,
 * or load and unload without a fault and leave the others' sets as they were.
 */

#include <stdio.h>

#define CFI_RETURNS
#include "../core/policy_host.h"
#include "linker.h"
#include "security/cfi/cfi_check.c"
#include "security/cfi/cfi_pairs.c"
#include "security/cfi/cfi_returns.c"
#include "security/rerand/rerand_image.h"

struct edit {
	uint16_t word;
	uint16_t kind;
	uint32_t value;
};

static struct cfi_pair no_pairs[1 + 1];
static struct cfi_returns returns = { .cr_pairs = &no_pairs[1] };
const struct cfi_image cfi_image = { .ci_returns = &returns };

static struct linked modules[8], *victim;
static char *pristine;
static CFI_VECTOR(uint32_t *) words; /* that an edit can reach */
static uint64_t kernel_id;
static size_t settled_members;
static unsigned long accepted, refused;

static const struct cfi_image *
image_of(const struct linked *module)
{
	const struct cfi_image **image;
	size_t size;

	if ((image = find_section(module, CFI_IMAGE_SECTION, &size)) == NULL)
		image = find_section(module, CFI_MIXED_SECTION, &size);
	if (image == NULL)
		errx(1, "a module that cfi-tables did not link has no policy");
	return (*image);
}

static bool
can_move(const struct linked *module)
{
	const struct rerand_image *image;
	uintptr_t base = (uintptr_t)module->memory, end = base;
	size_t size;

	if ((image = find_section(module, RERAND_IMAGE_SECTION, &size)) == NULL)
		return (true);
	if (rerand_movable_size(image, base, module->size) == 0)
		return (false);
	for (int i = 0; i < RERAND_PARTS; i++) {
		const struct rerand_extent *part = &image->ri_parts[i];

		if (part->re_start < end || part->re_size % PAGE != 0 ||
		    __builtin_add_overflow(part->re_start, part->re_size,
			&end) ||
		    end > base + module->size)
			errx(1, "movable part %d is out of its place", i);
	}
	return (true);
}

/* With foreign code, which opens every door that the module has. */
static const char *
load(const struct linked *module, bool foreign)
{
	struct cfi_binary binary = { .image = image_of(module),
		.start = (uintptr_t)module->memory,
		.size = module->size };
	const char *problem = cfi_check_image(binary.image, binary.start,
	    binary.size, kernel_id);

	if (problem != NULL)
		return (problem);
	if (!can_move(module))
		return ("its movable part is damaged");
	binary.doors = find_section(module, CFI_DOOR_SECTION, &binary.ndoors);
	binary.ndoors /= sizeof(*binary.doors);
	for (size_t i = 0; foreign && i < binary.ndoors; i++)
		CFI_VECTOR_PUSH(&binary.foreign.facts,
		    ((struct cfi_fact){ CFI_NODE_IMPORTS,
			binary.doors[i].cf_dst, 0, CFI_FACT_COPY, 0xf }));
	cfi_policy_admit(binary);
	free(binary.foreign.facts.at);
	return (NULL);
}

static size_t
others_members(void)
{
	size_t count = 0;

	for (const struct linked *module = modules; module < victim; module++)
		for (size_t i = 0; i < image_of(module)->ci_nsets; i++)
			count += cfi_set_count(&image_of(module)->ci_sets[i]);
	return (count);
}

/* A relocation would undo an edit, and most of a section's end is padding. */
static void
expose(const char *section, size_t from)
{
	size_t size;
	uint32_t *word = find_section(victim, section, &size);

	for (size /= sizeof(*word); size > 0 && word[size - 1] == 0;)
		size--;
	for (size_t i = from / sizeof(*word); i < size; i++)
		if (!victim->relocated[&word[i] - (uint32_t *)victim->memory])
			CFI_VECTOR_PUSH(&words, &word[i]);
}

static void
apply(struct edit edit)
{
	size_t at = edit.word % words.count;

	switch (edit.kind % 4) {
	case 0:
		*words.at[at] = edit.value;
		break;
	case 1:
		*words.at[at] ^= 1u << edit.value % 32;
		break;
	case 2:
		*words.at[at] += edit.value % 33 - 16;
		break;
	default: /* The way to an id that something else has. */
		for (size_t i = 0; i < 2; i++)
			*words.at[(at + i) % words.count] =
			    *words.at[(edit.value + i) % words.count];
	}
}

static void
summarise(void)
{
	printf("%lu accepted, %lu refused\n", accepted, refused);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static uintptr_t empty[2];
	static struct cfi_set no_pool = { .cs_table = &empty[1],
		.cs_node = CFI_NODE_POOL };

	pool = &no_pool;
	cfi_policy_init((struct cfi_binary){ .image = &cfi_image,
	    .start = (uintptr_t)empty,
	    .size = sizeof(empty) });
	for (int i = 1; i < *argc; i++) {
		const char *problem, *path = (*argv)[i];

		if (strncmp(path, "--", 2) != 0)
			continue;
		if (victim == &modules[7])
			errx(1, "name at most 8 modules");
		victim = victim == NULL ? modules : victim + 1;
		link_module(victim, path + 2);
		kernel_id = image_of(modules)->ci_kernel;
		pristine = memcpy(realloc(pristine, victim->size),
		    victim->memory, victim->size);
		if ((problem = load(victim, false)) != NULL)
			errx(1, "%s: %s", path + 2, problem);
	}
	if (victim == NULL)
		errx(1, "name a module, as --FILE.ko");
	cfi_policy_evict(cfi_policy_module_at((uintptr_t)victim->memory));
	settled_members = others_members();
	expose(".cfi.policy", 0);
	expose(CFI_DOOR_SECTION, 0);
	expose(RERAND_IMAGE_SECTION, offsetof(struct rerand_image, ri_parts));
	atexit(summarise);
	return (0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct edit edit;

	memcpy(victim->memory, pristine, victim->size);
	for (; size >= sizeof(edit); size -= sizeof(edit)) {
		memcpy(&edit, data, sizeof(edit));
		data += sizeof(edit);
		apply(edit);
	}
	if (load(victim, size % 2 != 0) != NULL) {
		refused++;
		return (0);
	}
	accepted++;
	cfi_policy_evict(cfi_policy_module_at((uintptr_t)victim->memory));
	if (others_members() != settled_members)
		errx(1, "a damaged module left its mark on another's sets");
	return (0);
}
