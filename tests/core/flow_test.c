/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The flow solver must agree with a naive fixpoint on seeded random facts, both
 * when it solves them at once and when it solves some on top of the others.
 */

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "security/cfi/cfi_flow.c"

#define SEEDS	  600
#define KEYS	  3
#define MAX_ROOTS 150 /* enough tokens to fill several words of a set */
#define MAX_NODES (MAX_ROOTS * KEYS)
#define MAX_FACTS (6 * MAX_ROOTS)
#define MAX_EDGES (1 << 20)

/* The nodes that facts may name, sorted, and where each one's parts are. */
static uint64_t ids[MAX_NODES];
static int parts[MAX_NODES][KEYS];
static int nodes;

struct solution {
	bool exists[MAX_NODES];
	bool holds[MAX_NODES][MAX_NODES];
};

static struct cfi_fact edges[MAX_EDGES];
static size_t nedges;
static unsigned seed;
static uint64_t random_state;

void *
cfi_flow_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		err(1, "calloc");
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
	const struct cfi_fact *cause = (struct cfi_fact *)facts + origin;

	if (edge->cf_pass != cause->cf_pass ||
	    (cause->cf_kind == CFI_FACT_STORE ? edge->cf_src != cause->cf_src :
						edge->cf_dst != cause->cf_dst))
		errx(1, "seed %u: an edge does not match its origin", seed);
	if (nedges == MAX_EDGES)
		errx(1, "seed %u: too many edges", seed);
	edges[nedges++] = *edge;
}

/* Lay a solution and its edges out as cfi-tables does for a kernel. */
static struct cfi_graph
make_graph(const struct solution *s)
{
	static uint64_t named[MAX_NODES];
	static uint32_t tokens[MAX_NODES * MAX_NODES];
	static uint32_t token_start[MAX_NODES + 1], edge_start[MAX_NODES + 1];
	static struct cfi_edge kept[MAX_EDGES];
	uint32_t count = 0, ntokens = 0, nkept = 0;

	for (int n = 0; n < nodes; n++)
		if (s->exists[n])
			named[count++] = ids[n];
	for (uint32_t b = 0; b < count; b++) {
		int n = place_in(ids, nodes, named[b]);

		for (int t = 0; t < nodes; t++)
			if (s->holds[n][t])
				tokens[ntokens++] = place_in(named, count,
				    ids[t]);
		for (const struct cfi_fact *e = edges; e < edges + nedges;
		    e++) {
			bool store = e->cf_kind == CFI_FACT_STORE;

			if ((store ? e->cf_dst : e->cf_src) == named[b])
				kept[nkept++] = (struct cfi_edge){
					place_in(named, count,
					    store ? e->cf_src : e->cf_dst),
					e->cf_key, e->cf_kind, e->cf_pass
				};
		}
		token_start[b + 1] = ntokens;
		edge_start[b + 1] = nkept;
	}
	return ((struct cfi_graph){ named, token_start, tokens, edge_start,
	    kept, count });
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
		nedges = 0;
		cfi_flow_edges(flow, keep_edge, facts);
		cfi_flow_destroy(flow);
		base = make_graph(&first);

		flow = solve(&base, facts + split, count - split);
		check("all", flow, CFI_FLOW_ALL, &whole, &nothing);
		check("base", flow, CFI_FLOW_BASE, &first, &nothing);
		check("added", flow, CFI_FLOW_ADDED, &whole, &first);
		cfi_flow_destroy(flow);
	}
	printf("%d seeds agree with the naive fixpoint\n", SEEDS);
	return (0);
}
