/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The policy in force: the kernel's, and what the loaded modules add to it.
 *
 * At each load and unload, all the modules' facts are solved afresh on top of
 * the kernel's graph, and every set is made to match.  So the tables depend on
 * which modules are loaded, and never on which ones have been.
 */

#include "cfi_internal.h"
#include "cfi_ranges.h"
#include "cfi_table.h"

/* A function of the module being loaded, and a draft that it is to join. */
struct entry {
	uintptr_t function;
	uint32_t draft;
};

/* Sorted by id. */
struct targets {
	const struct cfi_target *at;
	uint32_t count;
	struct cfi_ranges ranges;
};

struct update {
	const struct cfi_binary *newcomer; /* NULL at an unload */
	struct cfi_flow *flow;
	struct targets in_kernel, in_modules;
	CFI_VECTOR(struct cfi_draft) drafts;
	CFI_VECTOR(struct entry) entries;
	cfi_addresses_t members; /* of the set in hand */
	bool open;		 /* whether that admits the pool */
};

extern const struct cfi_image cfi_image;
const struct cfi_image *const cfi_kernel_image = &cfi_image;

/* The newest first, so the kernel is last. */
static const struct cfi_binary *CFI_SEALED binaries = NULL;

static bool
is_module(const struct cfi_binary *binary)
{
	return (binary->next != NULL);
}

static struct targets
index_targets(const struct cfi_target *at, uint32_t count)
{
	return ((struct targets){ at, count,
	    cfi_ranges_make(at, sizeof(*at), count) });
}

/* Modules may define one id each, or take one address each: add them all. */
static void
add_addresses(struct update *update, uint64_t id, const struct targets *targets)
{
	const struct cfi_target *at = targets->at;

	if (CFI_CLASS_OF(id) != CFI_CLASS_CODE)
		return;
	for (uint32_t i =
		 cfi_ranges_seek(&targets->ranges, at, sizeof(*at), id);
	    i < targets->count && at[i].ct_id == id; i++)
		if (at[i].ct_address != 0)
			CFI_VECTOR_PUSH(&update->members, at[i].ct_address);
}

static void
add_from_modules(void *arg, uint64_t token)
{
	struct update *update = arg;

	update->open |= token == CFI_TOKEN_POOL;
	add_addresses(update, token, &update->in_modules);
}

static void
add_from_kernel(void *arg, uint64_t token)
{
	struct update *update = arg;

	add_addresses(update, token, &update->in_kernel);
}

/* No table holds a function of the newcomer yet, so its index may change. */
static bool
index_is_free(const struct update *update, uintptr_t function)
{
	const struct cfi_binary *module = update->newcomer;
	uintptr_t nop = function + CFI_INDEX_OFFSET - sizeof(uint32_t);

	return (module != NULL && nop >= module->start &&
	    function - module->start < module->size &&
	    *(const uint32_t *)nop == CFI_PREFIX_NOP);
}

static void
draft_set(struct update *update, const struct cfi_binary *owner,
    const struct cfi_set *set)
{
	struct cfi_draft draft = { .owner = owner, .set = set };
	cfi_addresses_t *members = &update->members;
	uint32_t settled = 0;

	if (set->cs_flags & CFI_SET_GATED)
		return;

	/* The kernel's linked tables hold what its own graph gives. */
	members->count = 0;
	update->open = false;
	cfi_flow_tokens(update->flow, set->cs_node, CFI_FLOW_ALL,
	    add_from_modules, update);
	cfi_flow_tokens(update->flow, set->cs_node,
	    is_module(owner) ? CFI_FLOW_ALL : CFI_FLOW_ADDED, add_from_kernel,
	    update);
	cfi_set_flag(set, CFI_SET_FOREIGN, update->open);
	if (!cfi_draft_open(&draft, members))
		return;

	for (uint32_t i = 0; i < members->count; i++) {
		struct entry entry = { members->at[i], update->drafts.count };

		if (set != &cfi_pool && index_is_free(update, entry.function))
			CFI_VECTOR_PUSH(&update->entries, entry);
		else
			members->at[settled++] = entry.function;
	}
	members->count = settled;
	cfi_draft_add(&draft, members);
	CFI_VECTOR_PUSH(&update->drafts, draft);
}

/* Give each function of the newcomer an index, and its place in each draft. */
static void
index_newcomer(struct update *update)
{
	struct entry *entry = update->entries.at, *end;
	CFI_VECTOR(uintptr_t *) tables = { 0 };

	qsort(entry, update->entries.count, sizeof(*entry), cfi_compare_words);
	for (end = entry + update->entries.count; entry < end;) {
		uintptr_t function = entry->function;
		uint32_t index;

		tables.count = 0;
		for (; entry < end && entry->function == function; entry++)
			CFI_VECTOR_PUSH(&tables,
			    update->drafts.at[entry->draft].table);
		index = cfi_table_choose_index(cfi_flow_part(function, 1),
		    (const uintptr_t *const *)tables.at, tables.count);
		cfi_write((const void *)(function + CFI_INDEX_OFFSET), &index,
		    sizeof(index));
		for (uint32_t i = 0; i < tables.count; i++)
			tables.at[i][cfi_table_place(tables.at[i], index)] =
			    function;
	}
	cfi_flow_free(tables.at);
}

#ifdef CFI_RETURNS
static bool
is_target(void *arg, uint64_t id)
{
	struct update *update = arg;

	update->members.count = 0;
	add_from_kernel(update, id);
	if (update->members.count == 0)
		add_from_modules(update, id);
	return (update->members.count > 0 || id == CFI_TOKEN_POOL ||
	    id == CFI_TOKEN_METHOD);
}
#endif

static void
update_tables(const struct cfi_binary *newcomer)
{
	struct update update = { .newcomer = newcomer };
	CFI_VECTOR(struct cfi_target) targets = { 0 };
	const struct cfi_binary *binary;

	update.flow = cfi_flow_create(&cfi_image.ci_graph);
	for (binary = binaries; is_module(binary); binary = binary->next) {
		const struct cfi_image *image = binary->image;

		cfi_flow_add(update.flow, image->ci_facts, image->ci_nfacts);
		for (size_t i = 0; i < image->ci_ntargets; i++)
			CFI_VECTOR_PUSH(&targets, image->ci_targets[i]);
		for (size_t i = 0; i < binary->foreign.targets.count; i++)
			CFI_VECTOR_PUSH(&targets,
			    binary->foreign.targets.at[i]);
	}
	cfi_doors_open(update.flow, binaries);
	if (targets.count > 0)
		qsort(targets.at, targets.count, sizeof(struct cfi_target),
		    cfi_compare_words);
	update.in_modules = index_targets(targets.at, targets.count);
	update.in_kernel = index_targets(cfi_image.ci_targets,
	    cfi_image.ci_ntargets);
	cfi_flow_solve(update.flow);
#ifdef CFI_RETURNS
	/* First, since a new target can be called as soon as it is in a set. */
	cfi_pairs_update(binaries,
	    (struct cfi_return_sources){ .flow = update.flow,
		.is_target = is_target,
		.arg = &update });
#endif

	/* Only the kernel lasts as long as the pool's readers. */
	draft_set(&update, binary, &cfi_pool);
	for (binary = binaries; binary != NULL; binary = binary->next)
		for (size_t i = 0; i < binary->image->ci_nsets; i++)
			draft_set(&update, binary, &binary->image->ci_sets[i]);
	if (update.entries.count > 0)
		index_newcomer(&update);
	for (uint32_t i = 0; i < update.drafts.count; i++)
		cfi_draft_publish(&update.drafts.at[i]);

	cfi_flow_destroy(update.flow);
	cfi_flow_free(targets.at);
	cfi_flow_free(update.in_modules.ranges.first);
	cfi_flow_free(update.in_kernel.ranges.first);
	cfi_flow_free(update.drafts.at);
	cfi_flow_free(update.entries.at);
	cfi_flow_free(update.members.at);
}

static void *
seal(const struct cfi_arena *arena, const void *data, size_t size)
{
	const void *sealed = cfi_arena_alloc(arena, size);

	cfi_write(sealed, data, size);
	return ((void *)(uintptr_t)sealed);
}

static const struct cfi_binary *
add_binary(struct cfi_binary binary)
{
	struct cfi_findings *found = &binary.foreign;
	const struct cfi_binary *sealed;

	found->facts.at = seal(&binary.arena, found->facts.at,
	    found->facts.count * sizeof(*found->facts.at));
	found->targets.at = seal(&binary.arena, found->targets.at,
	    found->targets.count * sizeof(*found->targets.at));
	binary.next = binaries;
	sealed = seal(&binary.arena, &binary, sizeof(binary));
	cfi_write(&binaries, &sealed, sizeof(sealed));
	return (sealed);
}

void
cfi_policy_init(struct cfi_binary kernel)
{
	add_binary(kernel);
}

void
cfi_policy_admit(struct cfi_binary module)
{
	update_tables(add_binary(module));
}

/* No thread may be in the module's code, since its tables are freed. */
void
cfi_policy_evict(const struct cfi_binary *module)
{
	const struct cfi_binary *const volatile *link = &binaries;

	while (*link != module)
		link = &(*link)->next;
	cfi_write(link, &module->next, sizeof(*link));
	update_tables(NULL);
	cfi_arena_free(module->arena);
}

const struct cfi_binary *
cfi_policy_module_at(uintptr_t start)
{
	for (const struct cfi_binary *binary = binaries; is_module(binary);
	    binary = binary->next)
		if (binary->start == start)
			return (binary);
	return (NULL);
}
