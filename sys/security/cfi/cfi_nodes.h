/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The graph that cfi_flow.c works on, and private to it: added nodes and edges
 * on top of a solved base, which is never copied.  Nodes, and so tokens, go by
 * number.  The base's keep theirs, and added ones follow.
 */

#ifndef _SECURITY_CFI_CFI_NODES_H_
#define _SECURITY_CFI_CFI_NODES_H_

#include "cfi_ranges.h"
#include "cfi_tokens.h"

#define CLASSES (1u << CFI_CLASS_BITS)

/* Nearly every part that the solver seeks is no node, and a bit shows that. */
#define FILTER_BITS   22
#define FILTER_OF(id) ((id) >> (64 - FILTER_BITS))

/* A node gets one of these only once the solver touches it. */
struct node {
	uint32_t held[CLASSES]; /* sets, with what the base gives it */
	uint32_t edges;		/* the first added one in use, or NONE */
	uint32_t offers;	/* the first in this wave, or NONE */
	uint32_t low;		/* see order_from() */
};

struct edge {
	struct cfi_edge to;
	uint32_t owner; /* the node whose tokens trigger it */
	uint32_t next;
	uint32_t origin;
};

struct graph {
	struct cfi_graph base;
	struct cfi_ranges ranges; /* of the base's ids */
	uint64_t *filter;	  /* each node has its bit set */
	struct token_sets sets;
	CFI_VECTOR(uint64_t) ids; /* of the added nodes */
	CFI_VECTOR(struct edge) edges;
	struct lookup id_lookup, edge_lookup;
	CFI_VECTOR(struct node) nodes;
	CFI_VECTOR(struct node) starts; /* one for each of the base's sets */
	numbers_t places; /* by number: the place in nodes + 1, or 0 */
};

/* The edges of one node that are yet to be visited. */
struct cursor {
	uint32_t added;
	uint32_t base, base_end;
};

static inline uint64_t
node_id(const struct graph *g, uint32_t n)
{
	return (n < g->base.cg_nodes ? g->base.cg_ids[n] :
				       g->ids.at[n - g->base.cg_nodes]);
}

static inline void
filter_add(uint64_t *filter, uint64_t id)
{
	filter[FILTER_OF(id) / 64] |= (uint64_t)1 << FILTER_OF(id) % 64;
}

static inline bool
filter_has(const uint64_t *filter, uint64_t id)
{
	return ((filter[FILTER_OF(id) / 64] >> FILTER_OF(id) % 64 & 1) != 0);
}

static inline uint32_t
find_added(const struct graph *g, uint64_t id)
{
	uint32_t i;

	for (uint64_t hash = mix(id);
	    (i = lookup_at(&g->id_lookup, hash)) != NONE; hash++)
		if (g->ids.at[i] == id)
			return (g->base.cg_nodes + i);
	return (NONE);
}

/* A node that nothing has named is NONE. */
static inline uint32_t
find_node(const struct graph *g, uint64_t id)
{
	uint32_t n = cfi_ranges_seek(&g->ranges, g->base.cg_ids, sizeof(id),
	    id);

	if (n < g->base.cg_nodes && g->base.cg_ids[n] == id)
		return (n);
	return (find_added(g, id));
}

static inline uint32_t
name_node(struct graph *g, uint64_t id)
{
	uint32_t n = filter_has(g->filter, id) ? find_node(g, id) : NONE;
	uint32_t last = g->ids.count;

	if (n != NONE)
		return (n);
	filter_add(g->filter, id);
	CFI_VECTOR_PUSH(&g->ids, id);
	CFI_VECTOR_PUSH(&g->places, 0);
	for (uint32_t i = lookup_grow(&g->id_lookup, last); i <= last; i++)
		lookup_insert(&g->id_lookup, mix(g->ids.at[i]), i);
	return (g->base.cg_nodes + last);
}

/* The tokens that the base gives a node, sorted. */
static inline const uint32_t *
base_tokens(const struct graph *g, uint32_t n, uint32_t *count)
{
	const uint32_t *set;

	*count = 0;
	if (n >= g->base.cg_nodes)
		return (NULL);
	set = &g->base.cg_tokens[g->base.cg_held[n]];
	*count = set[0];
	return (set + 1);
}

/* What a node starts as: the base's tokens, in a set for each class. */
static inline struct node
base_node(struct graph *g, uint32_t n)
{
	struct token_sets *s = &g->sets;
	struct node node = { .edges = NONE, .offers = NONE };
	uint32_t count, *answer;
	const uint32_t *tokens = base_tokens(g, n, &count);
	bool first;

	if (count == 0)
		return (node);
	answer = ask(s, (uint32_t[]){ ASK_BASE, g->base.cg_held[n] }, 2,
	    &first);
	if (!first)
		return (g->starts.at[*answer]);
	for (unsigned cls = 0; cls < CLASSES; cls++) {
		s->found.count = 0;
		for (uint32_t i = 0; i < count; i++)
			if (CFI_CLASS_OF(g->base.cg_ids[tokens[i]]) == cls)
				CFI_VECTOR_PUSH(&s->found, tokens[i]);
		if (s->found.count > 0)
			node.held[cls] = lists_number(&s->sets, s->found.at,
			    s->found.count);
	}
	*answer = g->starts.count;
	CFI_VECTOR_PUSH(&g->starts, node);
	return (node);
}

/* Out of line, so that touch() can be copied into the solver's loops. */
static __attribute__((noinline)) void
first_touch(struct graph *g, uint32_t n)
{
	struct node node = base_node(g, n);

	CFI_VECTOR_PUSH(&g->nodes, node);
	g->places.at[n] = g->nodes.count;
}

/* Valid until a node is touched for the first time. */
static inline struct node *
touch(struct graph *g, uint32_t n)
{
	if (g->places.at[n] == 0)
		first_touch(g, n);
	return (&g->nodes.at[g->places.at[n] - 1]);
}

static inline uint64_t
edge_hash(const struct edge *edge)
{
	return (mix(mix((uint64_t)edge->owner << 32 | edge->to.ce_other) +
	    edge->to.ce_key));
}

/* The edge is only listed.  The solver puts it to use between waves. */
static inline void
add_edge(struct graph *g, const struct edge *edge)
{
	struct lookup *lookup = &g->edge_lookup;
	uint32_t n;

	for (uint64_t hash = edge_hash(edge);
	    (n = lookup_at(lookup, hash)) != NONE; hash++) {
		const struct edge *old = &g->edges.at[n];

		if (old->owner == edge->owner &&
		    old->to.ce_other == edge->to.ce_other &&
		    old->to.ce_key == edge->to.ce_key &&
		    old->to.ce_kind == edge->to.ce_kind &&
		    old->to.ce_pass == edge->to.ce_pass)
			return;
	}
	n = g->edges.count;
	CFI_VECTOR_PUSH(&g->edges, *edge);
	for (uint32_t i = lookup_grow(lookup, n); i <= n; i++)
		lookup_insert(lookup, edge_hash(&g->edges.at[i]), i);
}

static inline struct cursor
edges_of(struct graph *g, uint32_t n)
{
	struct cursor cursor = { .added = touch(g, n)->edges };

	if (n < g->base.cg_nodes) {
		cursor.base = g->base.cg_edge_start[n];
		cursor.base_end = g->base.cg_edge_start[n + 1];
	}
	return (cursor);
}

/* Of a base edge, only edge->to is known. */
static inline bool
next_edge(const struct graph *g, struct cursor *cursor, struct edge *edge)
{
	if (cursor->added != NONE) {
		*edge = g->edges.at[cursor->added];
		cursor->added = edge->next;
	} else if (cursor->base < cursor->base_end)
		*edge = (struct edge){ g->base.cg_edges[cursor->base++], NONE,
			NONE, NONE };
	else
		return (false);
	return (true);
}

static inline void
graph_init(struct graph *g, const struct cfi_graph *base)
{
	if (base != NULL)
		g->base = *base;
	g->ranges = cfi_ranges_make(g->base.cg_ids, sizeof(uint64_t),
	    g->base.cg_nodes);
	g->filter = cfi_flow_alloc((1u << FILTER_BITS) / 8);
	for (uint32_t n = 0, nodes = g->base.cg_nodes; n < nodes; n++)
		filter_add(g->filter, g->base.cg_ids[n]);
	token_sets_init(&g->sets);
	g->places.count = g->base.cg_nodes;
	CFI_VECTOR_RESERVE(&g->places, g->places.count);
}

static inline void
graph_free(struct graph *g)
{
	token_sets_free(&g->sets);
	cfi_flow_free(g->ranges.first);
	cfi_flow_free(g->filter);
	cfi_flow_free(g->ids.at);
	cfi_flow_free(g->edges.at);
	cfi_flow_free(g->id_lookup.slots);
	cfi_flow_free(g->edge_lookup.slots);
	cfi_flow_free(g->nodes.at);
	cfi_flow_free(g->starts.at);
	cfi_flow_free(g->places.at);
}

#endif /* !_SECURITY_CFI_CFI_NODES_H_ */
