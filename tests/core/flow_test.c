/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The flow solver must agree with a naive fixpoint on seeded random facts, both
 * when it solves them at once and when it solves some on top of the others.
 * Its memory must grow with the facts, not with the pairs of call and target.
 */

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "security/cfi/cfi_flow.c"

#define SEEDS	   600
#define KEYS	   3
#define MAX_ROOTS  150
#define MAX_NODES  (MAX_ROOTS * KEYS)
#define MAX_FACTS  (6 * MAX_ROOTS)
#define MAX_SOLVED (16 * MAX_NODES) /* with hubs */
#define MAX_EDGES  (1 << 20)

/* The nodes that facts may name, sorted, and where each one's parts are. */
static uint64_t ids[MAX_NODES];
static int parts[MAX_NODES][KEYS];
static int nodes;

struct solution {
	bool exists[MAX_NODES];
	bool holds[MAX_NODES][MAX_NODES];
};

static struct cfi_fact edges[MAX_EDGES];
static struct solved {
	uint64_t id; /* first, for compare_ids() */
	uint32_t set;
} solved[MAX_SOLVED];
static size_t nedges, nsolved, hub_edges, allocated;
static unsigned seed;
static uint64_t random_state;

void *
cfi_flow_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		err(1, "calloc");
	allocated += size;
	return (memory);
}

void
cfi_flow_free(void *memory)
{
	free(memory);
}

static uint32_t
random_below(uint32_t limit)
{
	random_state = random_state * 6364136223846793005 + 1442695040888963407;
	return ((random_state >> 32) % limit);
}

static int
compare_ids(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return ((x > y) - (x < y));
}

static int
place_in(const uint64_t *sorted, size_t count, uint64_t id)
{
	const uint64_t *found = bsearch(&id, sorted, count, sizeof(id),
	    compare_ids);

	return (found == NULL ? -1 : (int)(found - sorted));
}

static size_t
make_facts(struct cfi_fact *facts)
{
	uint64_t roots[MAX_ROOTS];
	int nroots = 2 + random_below(seed % 20 == 0 ? MAX_ROOTS - 1 : 20);
	size_t count = 1 + random_below(6 * nroots);

	nodes = 0;
	for (int r = 0; r < nroots; r++) {
		roots[r] = cfi_flow_part(r, 99) | random_below(4);
		for (int key = 0; key < KEYS; key++)
			ids[nodes++] = cfi_flow_part(roots[r], key);
	}
	qsort(ids, nodes, sizeof(ids[0]), compare_ids);
	for (int n = 0; n < nodes; n++)
		for (int key = 0; key < KEYS; key++)
			parts[n][key] = place_in(ids, nodes,
			    cfi_flow_part(ids[n], key));
	for (size_t i = 0; i < count; i++) {
		struct cfi_fact *fact = &facts[i];

		fact->cf_kind = random_below(4);
		fact->cf_dst = ids[random_below(nodes)];
		fact->cf_src = fact->cf_kind == CFI_FACT_TOKEN ?
		    roots[random_below(nroots)] :
		    ids[random_below(nodes)];
		fact->cf_key = fact->cf_kind >= CFI_FACT_LOAD ?
		    random_below(KEYS) :
		    0;
		fact->cf_pass = random_below(3) == 0 ? random_below(16) : 15;
	}
	return (count);
}

static bool
naive_copy(struct solution *s, int dst, int src, unsigned pass)
{
	bool grew = false;

	if (dst < 0 || src < 0 || !s->exists[dst] || !s->exists[src])
		return (false);
	for (int t = 0; t < nodes; t++)
		if (s->holds[src][t] && !s->holds[dst][t] &&
		    (pass >> CFI_CLASS_OF(ids[t]) & 1))
			grew = s->holds[dst][t] = true;
	return (grew);
}

static bool
naive_step(struct solution *s, const struct cfi_fact *fact)
{
	int dst = place_in(ids, nodes, fact->cf_dst);
	int src = place_in(ids, nodes, fact->cf_src);
	bool grew = !s->exists[dst] || !s->exists[src];

	s->exists[dst] = s->exists[src] = true;
	if (fact->cf_kind == CFI_FACT_TOKEN && !s->holds[dst][src])
		grew = s->holds[dst][src] = true;
	if (fact->cf_kind == CFI_FACT_COPY)
		grew |= naive_copy(s, dst, src, fact->cf_pass);
	for (int t = 0; t < nodes; t++) {
		int part = parts[t][fact->cf_key];

		if (fact->cf_key == 0 &&
		    !CFI_CLASS_IS_WORD(CFI_CLASS_OF(ids[t])))
			continue;
		if (fact->cf_kind == CFI_FACT_LOAD && s->holds[src][t])
			grew |= naive_copy(s, dst, part, fact->cf_pass);
		if (fact->cf_kind == CFI_FACT_STORE && s->holds[dst][t])
			grew |= naive_copy(s, part, src, fact->cf_pass);
	}
	return (grew);
}

static void
naive_solve(struct solution *s, const struct cfi_fact *facts, size_t count)
{
	memset(s, 0, sizeof(*s));
	for (bool grew = true; grew;) {
		grew = false;
		for (size_t i = 0; i < count; i++)
			grew |= naive_step(s, &facts[i]);
	}
}

static struct cfi_flow *
solve(const struct cfi_graph *base, const struct cfi_fact *facts, size_t count)
{
	struct cfi_flow *flow = cfi_flow_create(base);

	cfi_flow_add(flow, facts, count / 2);
	cfi_flow_add(flow, facts + count / 2, count - count / 2);
	cfi_flow_solve(flow);
	return (flow);
}

static void
count_token(void *visits, uint64_t token)
{
	((int *)visits)[place_in(ids, nodes, token)]++;
}

/* Each token that is in with but not in without must be visited, once. */
static void
check(const char *what, const struct cfi_flow *flow, enum cfi_flow_which which,
    const struct solution *with, const struct solution *without)
{
	for (int n = 0; n < nodes; n++) {
		int visits[MAX_NODES] = { 0 };

		cfi_flow_tokens(flow, ids[n], which, count_token, visits);
		for (int t = 0; t < nodes; t++)
			if (visits[t] !=
			    (with->holds[n][t] && !without->holds[n][t]))
				errx(1, "seed %u, %s: node %d has token %d x%d",
				    seed, what, n, t, visits[t]);
	}
}

static void
keep_edge(void *facts, const struct cfi_fact *edge, uint32_t origin)
{
	if (origin == CFI_FLOW_TO_HUB || origin == CFI_FLOW_FROM_HUB) {
		uint64_t hub = origin == CFI_FLOW_TO_HUB ? edge->cf_dst :
							   edge->cf_src;

		if (place_in(ids, nodes, hub) >= 0)
			errx(1, "seed %u: a hub is a node of the facts", seed);
		hub_edges++;
	} else {
		const struct cfi_fact *cause = (struct cfi_fact *)facts +
		    origin;

		if (edge->cf_pass != cause->cf_pass ||
		    (cause->cf_kind == CFI_FACT_STORE ?
			    edge->cf_src != cause->cf_src :
			    edge->cf_dst != cause->cf_dst))
			errx(1, "seed %u: an edge does not match its origin",
			    seed);
	}
	if (nedges == MAX_EDGES)
		errx(1, "seed %u: too many edges", seed);
	edges[nedges++] = *edge;
}

static void
keep_node(void *arg, uint64_t id, uint32_t set)
{
	(void)arg;
	if (nsolved == MAX_SOLVED)
		errx(1, "seed %u: too many nodes", seed);
	solved[nsolved++] = (struct solved){ id, set };
}

/* Lay a solution out as cfi-tables does for a kernel. */
static struct cfi_graph
make_graph(const struct cfi_flow *flow, struct cfi_fact *facts)
{
	static uint64_t named[MAX_SOLVED];
	static uint32_t tokens[MAX_SOLVED * (1 + MAX_ROOTS)];
	static uint32_t held[MAX_SOLVED], edge_start[MAX_SOLVED + 1];
	static struct cfi_edge kept[MAX_EDGES];
	uint32_t starts[MAX_SOLVED] = { 0 }, ntokens = 1, nkept = 0;

	nsolved = nedges = 0;
	cfi_flow_nodes(flow, keep_node, NULL);
	cfi_flow_edges(flow, keep_edge, facts);
	qsort(solved, nsolved, sizeof(solved[0]), compare_ids);
	for (size_t b = 0; b < nsolved; b++)
		named[b] = solved[b].id;
	for (size_t b = 0; b < nsolved; b++) {
		uint32_t *start = &starts[solved[b].set];

		if (*start == 0) {
			int visits[MAX_NODES] = { 0 };

			cfi_flow_tokens(flow, named[b], CFI_FLOW_ALL,
			    count_token, visits);
			*start = ntokens++;
			for (int t = 0; t < nodes; t++)
				if (visits[t] != 0)
					tokens[ntokens++] = place_in(named,
					    nsolved, ids[t]);
			tokens[*start] = ntokens - *start - 1;
		}
		held[b] = *start;
		for (const struct cfi_fact *e = edges; e < edges + nedges;
		    e++) {
			bool store = e->cf_kind == CFI_FACT_STORE;

			if ((store ? e->cf_dst : e->cf_src) == named[b])
				kept[nkept++] = (struct cfi_edge){
					place_in(named, nsolved,
					    store ? e->cf_src : e->cf_dst),
					e->cf_key, e->cf_kind, e->cf_pass
				};
		}
		edge_start[b + 1] = nkept;
	}
	return ((struct cfi_graph){ named, held, tokens, edge_start, kept,
	    nsolved });
}

static void
count_any(void *count, uint64_t token)
{
	(void)token;
	++*(size_t *)count;
}

static void
add_fact(struct cfi_flow *flow, int kind, uint64_t dst, uint64_t src,
    uint32_t key)
{
	cfi_flow_add(flow, &(struct cfi_fact){ dst, src, key, kind, 15 }, 1);
}

/*
 * Each of many drivers puts a function in one field, calls through that, and
 * passes the function as an argument.  Returns the memory that solving takes.
 */
static size_t
solve_drivers(uint32_t drivers)
{
	size_t before = allocated, count = 0;
	struct cfi_flow *flow = cfi_flow_create(NULL);
	uint64_t field = cfi_flow_part(0, 99), function = 0;

	for (uint32_t d = 1; d <= drivers; d++) {
		uint64_t callee = cfi_flow_part(d, 98);
		uint64_t argument = cfi_flow_part(d, 97);

		function = cfi_flow_part(d, 99) | CFI_CLASS_CODE;
		add_fact(flow, CFI_FACT_TOKEN, argument, function, 0);
		add_fact(flow, CFI_FACT_COPY, field, argument, 0);
		add_fact(flow, CFI_FACT_COPY, callee, field, 0);
		add_fact(flow, CFI_FACT_STORE, callee, argument, 1);
		add_fact(flow, CFI_FACT_COPY, cfi_flow_part(d, 96),
		    cfi_flow_part(function, 1), 0);
	}
	cfi_flow_solve(flow);
	cfi_flow_tokens(flow, cfi_flow_part(function, 1), CFI_FLOW_ALL,
	    count_any, &count);
	if (count != drivers)
		errx(1, "%u drivers pass %zu functions", drivers, count);
	cfi_flow_destroy(flow);
	return (allocated - before);
}

/* Whatever the key, a token with an added part is a suspect; few others are. */
static void
check_stems(uint32_t count)
{
	struct cfi_flow *flow = cfi_flow_create(NULL);
	struct stems stems;
	uint32_t innocent = 0;

	for (uint32_t i = 0; i < count; i++)
		name_node(&flow->graph,
		    cfi_flow_part(cfi_flow_part(i, 99), 1 + random_below(~0u)));
	stems = mark_stems(&flow->graph);
	for (uint32_t i = 0; i < count; i++) {
		if (!is_suspect(&stems, cfi_flow_part(i, 99)))
			errx(1, "token %u has a part, and is no suspect", i);
		innocent += is_suspect(&stems, cfi_flow_part(i, 98));
	}
	if (innocent > count / 20)
		errx(1, "%u of %u other tokens are suspects", innocent, count);
	cfi_flow_free(stems.bits);
	cfi_flow_destroy(flow);
}

int
main(void)
{
	static struct solution nothing, first, whole;
	static struct cfi_fact facts[MAX_FACTS];

	for (seed = 0; seed < SEEDS; seed++) {
		struct cfi_flow *flow;
		struct cfi_graph base;
		size_t count, split;

		random_state = cfi_flow_part(seed, 1);
		count = make_facts(facts);
		split = random_below(count + 1);
		naive_solve(&whole, facts, count);
		naive_solve(&first, facts, split);

		flow = solve(NULL, facts, count);
		check("at once", flow, CFI_FLOW_ALL, &whole, &nothing);
		cfi_flow_destroy(flow);

		flow = solve(NULL, facts, split);
		base = make_graph(flow, facts);
		cfi_flow_destroy(flow);

		flow = solve(&base, facts + split, count - split);
		check("all", flow, CFI_FLOW_ALL, &whole, &nothing);
		check("base", flow, CFI_FLOW_BASE, &first, &nothing);
		check("added", flow, CFI_FLOW_ADDED, &whole, &first);
		cfi_flow_destroy(flow);
	}
	check_stems(50000);
	if (hub_edges == 0)
		errx(1, "no seed made a hub");
	if (solve_drivers(4096) > 2 * 16 * solve_drivers(4096 / 16))
		errx(1, "memory grows faster than the facts");
	printf("%d seeds agree with the naive fixpoint\n", SEEDS);
	return (0);
}
