/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * An inclusion-based flow solver.  Freestanding, and without recursion.
 *
 * Tokens move in waves, one class at a time, since a copy passes only some
 * classes.  A wave visits what lies downstream of the new edges in topological
 * order, taking each cycle as one node, so that it makes no set but those that
 * nodes hold at its end.  Loads and stores turn what their nodes gained into
 * copies, for the next waves.
 *
 * Many calls with many targets would need a copy for each pair.  So the loads,
 * or the stores, that reach the same parts share a hub, a node between the two.
 */

#ifdef _KERNEL
#include <sys/param.h>
#else
#include <stdbool.h>
#include <stddef.h>
#endif

#include "cfi_flow.h"
#include "cfi_nodes.h"
#include "cfi_stems.h"

/* A set on its way to a node. */
struct offer {
	uint32_t set;
	uint32_t next;
};

/* A node on the path of the depth-first search. */
struct step {
	uint32_t node;
	uint32_t height; /* of the stack, with the node on top */
	struct cursor rest;
};

struct cfi_flow {
	struct graph graph;
	uint32_t facts;

	/* Those of one set's tokens, which many keys are tried on in a row. */
	CFI_VECTOR(uint64_t) stems;
	uint32_t stems_of;

	/* For one wave. */
	unsigned cls;
	CFI_VECTOR(struct offer) offers;
	CFI_VECTOR(struct step) path;
	numbers_t stack;
	numbers_t order; /* components, last first, each after a NONE */
	numbers_t scratch;
};

/* The copy that a load or a store makes through one part. */
static void
derive(struct graph *g, const struct edge *edge, uint32_t part)
{
	bool load = edge->to.ce_kind == CFI_FACT_LOAD;
	struct edge copy = {
		.to.ce_other = load ? edge->to.ce_other : part,
		.to.ce_kind = CFI_FACT_COPY,
		.to.ce_pass = edge->to.ce_pass,
		.owner = load ? part : edge->to.ce_other,
		.origin = edge->origin,
	};

	add_edge(g, &copy);
}

/* One node that stands for all the parts, or NONE if there are none. */
static uint32_t
join_parts(struct graph *g, struct edge edge, const numbers_t *parts)
{
	if (parts->count <= 1)
		return (parts->count == 0 ? NONE : parts->at[0]);

	/* The key keeps these ids apart from those of the base's hubs. */
	edge.to.ce_other = name_node(g,
	    cfi_flow_part(g->ids.count, ~(uint32_t)g->base.cg_nodes));
	edge.origin = edge.to.ce_kind == CFI_FACT_LOAD ? CFI_FLOW_TO_HUB :
							 CFI_FLOW_FROM_HUB;
	for (uint32_t i = 0; i < parts->count; i++)
		derive(g, &edge, parts->at[i]);
	return (edge.to.ce_other);
}

/* Leave in scratch those parts of a set's tokens that are nodes. */
static void
find_parts(struct cfi_flow *flow, uint32_t set, uint32_t key, bool only_added)
{
	const struct graph *g = &flow->graph;
	struct list tokens = tokens_of(&g->sets, set);
	const uint64_t *filter = g->filter;
	uint64_t *stems;

	flow->scratch.count = 0;
	if (key == 0) {
		for (uint32_t i = 0; i < tokens.count; i++)
			CFI_VECTOR_PUSH(&flow->scratch, tokens.at[i]);
		return;
	}
	CFI_VECTOR_RESERVE(&flow->stems, tokens.count);
	stems = flow->stems.at;
	if (flow->stems_of != set)
		for (uint32_t i = 0; i < tokens.count; i++)
			stems[i] = cfi_flow_stem(node_id(g, tokens.at[i]));
	flow->stems_of = set;
	for (uint32_t i = 0; i < tokens.count; i++) {
		uint64_t id = cfi_flow_stem_part(stems[i], key);
		uint32_t part;

		if (!filter_has(filter, id))
			continue;
		part = only_added ? find_added(g, id) : find_node(g, id);
		if (part != NONE)
			CFI_VECTOR_PUSH(&flow->scratch, part);
	}
}

/* Load or store through a set, which for part 0 must be of one class. */
static void
reach_parts(struct cfi_flow *flow, const struct edge *edge, uint32_t set,
    bool only_added)
{
	struct graph *g = &flow->graph;
	struct list tokens = tokens_of(&g->sets, set);
	uint32_t key = edge->to.ce_key, *answer;
	uint32_t question[] = { ASK_PARTS, set, key,
		(uint32_t)edge->to.ce_pass << 16 | edge->to.ce_kind << 1 |
		    only_added };
	bool first;

	if (set == EMPTY ||
	    (key == 0 &&
		!CFI_CLASS_IS_WORD(CFI_CLASS_OF(node_id(g, tokens.at[0])))))
		return;
	answer = ask(&g->sets, question, 4, &first);
	if (first) {
		find_parts(flow, set, key, only_added);
		*answer = join_parts(g, *edge, &flow->scratch);
	}
	if (*answer != NONE)
		derive(g, edge, *answer);
}

/* Those of a base node's tokens whose stems are marked. */
static uint32_t
suspects(struct graph *g, const struct stems *stems, uint32_t n)
{
	struct token_sets *s = &g->sets;
	uint32_t question[] = { ASK_SUSPECTS, g->base.cg_held[n] };
	uint32_t count, *answer;
	const uint32_t *tokens = base_tokens(g, n, &count);
	bool first;

	answer = ask(s, question, 2, &first);
	if (first) {
		s->found.count = 0;
		for (uint32_t i = 0; i < count; i++)
			if (is_suspect(stems, g->base.cg_ids[tokens[i]]))
				CFI_VECTOR_PUSH(&s->found, tokens[i]);
		*answer = lists_number(&s->sets, s->found.at, s->found.count);
	}
	return (*answer);
}

/*
 * The base is closed only over its own nodes.  An added fact may be the first
 * to name a part that a base load or store reaches through a base token.  To
 * try each token with each key would be most of a module's load, so only those
 * are tried that may have an added part.  Part 0 always existed.
 */
static void
reach_added_parts(struct cfi_flow *flow)
{
	struct graph *g = &flow->graph;
	const struct cfi_graph base = g->base;
	struct stems stems = mark_stems(g);

	for (uint32_t n = 0; n < base.cg_nodes; n++) {
		uint32_t set = NONE;

		if (base.cg_tokens[base.cg_held[n]] == 0)
			continue;
		for (uint32_t e = base.cg_edge_start[n];
		    e < base.cg_edge_start[n + 1]; e++) {
			struct edge edge = { base.cg_edges[e], n, NONE, NONE };

			if (edge.to.ce_kind == CFI_FACT_COPY ||
			    edge.to.ce_key == 0)
				continue;
			if (set == NONE)
				set = suspects(g, &stems, n);
			if (set == EMPTY)
				break;
			reach_parts(flow, &edge, set, true);
		}
	}
	cfi_flow_free(stems.bits);
}

static bool
passes(const struct cfi_flow *flow, const struct edge *edge, unsigned kind)
{
	return (edge->to.ce_kind == kind &&
	    (edge->to.ce_pass >> flow->cls & 1) != 0);
}

static void
offer_set(struct cfi_flow *flow, struct node *node, uint32_t set)
{
	struct offer offer = { set, node->offers };

	node->offers = flow->offers.count;
	CFI_VECTOR_PUSH(&flow->offers, offer);
}

static void
step_to(struct cfi_flow *flow, uint32_t n)
{
	struct step step = { n, flow->stack.count + 1,
		edges_of(&flow->graph, n) };

	touch(&flow->graph, n)->low = step.height;
	CFI_VECTOR_PUSH(&flow->stack, n);
	CFI_VECTOR_PUSH(&flow->path, step);
}

/*
 * Add what lies downstream of a node to the order, by Tarjan's algorithm.  A
 * node's low is 0 outside the wave and NONE in the order.  On the stack, it is
 * the least height that the node is known to lead to.
 */
static void
order_from(struct cfi_flow *flow, uint32_t start)
{
	struct graph *g = &flow->graph;

	if (touch(g, start)->low == 0)
		step_to(flow, start);
	while (flow->path.count > 0) {
		struct step *step = &flow->path.at[flow->path.count - 1];
		struct edge edge;
		uint32_t low;

		if (next_edge(g, &step->rest, &edge)) {
			if (!passes(flow, &edge, CFI_FACT_COPY))
				continue;
			if ((low = touch(g, edge.to.ce_other)->low) == 0) {
				step_to(flow, edge.to.ce_other);
				continue;
			}
		} else if ((low = touch(g, step->node)->low) < step->height) {
			/* It is in its parent's component. */
			flow->path.count--;
			step--;
		} else {
			CFI_VECTOR_PUSH(&flow->order, NONE);
			while (flow->stack.count >= step->height) {
				uint32_t n =
				    flow->stack.at[--flow->stack.count];

				touch(g, n)->low = NONE;
				CFI_VECTOR_PUSH(&flow->order, n);
			}
			flow->path.count--;
			continue;
		}
		if (low < touch(g, step->node)->low)
			touch(g, step->node)->low = low;
	}
}

/* Give a node a set that includes the one it holds, and pass that on. */
static void
hold(struct cfi_flow *flow, uint32_t n, uint32_t set)
{
	struct graph *g = &flow->graph;
	struct cursor rest = edges_of(g, n);
	uint32_t had = touch(g, n)->held[flow->cls], gained = NONE;
	struct edge edge;

	touch(g, n)->held[flow->cls] = set;
	while (set != had && next_edge(g, &rest, &edge)) {
		if (passes(flow, &edge, CFI_FACT_COPY)) {
			struct node *to = touch(g, edge.to.ce_other);

			/* Otherwise it is in this component. */
			if (to->low == NONE)
				offer_set(flow, to, set);
		} else if (edge.to.ce_kind != CFI_FACT_COPY) {
			if (gained == NONE)
				gained = tokens_without(&g->sets, set, had);
			reach_parts(flow, &edge, gained, false);
		}
	}
}

/* Take the next component out of the order.  Its nodes come to hold one set. */
static void
settle_component(struct cfi_flow *flow)
{
	struct graph *g = &flow->graph;
	numbers_t *sets = &flow->scratch;
	uint32_t end = flow->order.count, n, set;

	sets->count = 0;
	while ((n = flow->order.at[--flow->order.count]) != NONE) {
		struct node *node = touch(g, n);

		tokens_gather(sets, node->held[flow->cls]);
		for (; node->offers != NONE;
		    node->offers = flow->offers.at[node->offers].next)
			tokens_gather(sets, flow->offers.at[node->offers].set);
		node->low = 0;
	}
	set = tokens_unite(&g->sets, sets);
	for (uint32_t i = flow->order.count + 1; i < end; i++)
		hold(flow, flow->order.at[i], set);
}

/* Send one class of tokens along the edges from first up to end, and onward. */
static void
wave(struct cfi_flow *flow, unsigned cls, uint32_t first, uint32_t end)
{
	struct graph *g = &flow->graph;

	flow->cls = cls;
	flow->offers.count = 0;
	for (uint32_t e = first; e < end; e++) {
		const struct edge *edge = &g->edges.at[e];
		uint32_t to = edge->to.ce_other, set = EMPTY;

		if (passes(flow, edge, CFI_FACT_TOKEN))
			set = lists_number(&g->sets.sets, &edge->owner, 1);
		else if (passes(flow, edge, CFI_FACT_COPY))
			set = touch(g, edge->owner)->held[cls];
		if (set == EMPTY ||
		    tokens_within(&g->sets, set, touch(g, to)->held[cls]))
			continue;
		offer_set(flow, touch(g, to), set);
		order_from(flow, to);
	}
	while (flow->order.count > 0)
		settle_component(flow);
}

/* Put a listed edge to use.  A load or a store may list more. */
static void
attach_edge(struct cfi_flow *flow, uint32_t e)
{
	struct graph *g = &flow->graph;
	struct edge edge = g->edges.at[e];
	struct node *owner;

	if (edge.to.ce_kind == CFI_FACT_TOKEN)
		return;
	owner = touch(g, edge.owner);
	g->edges.at[e].next = owner->edges;
	owner->edges = e;
	if (edge.to.ce_kind != CFI_FACT_COPY)
		for (unsigned cls = 0; cls < CLASSES; cls++)
			reach_parts(flow, &edge, owner->held[cls], false);
}

struct cfi_flow *
cfi_flow_create(const struct cfi_graph *base)
{
	struct cfi_flow *flow = cfi_flow_alloc(sizeof(*flow));

	graph_init(&flow->graph, base);
	return (flow);
}

void
cfi_flow_destroy(struct cfi_flow *flow)
{
	graph_free(&flow->graph);
	cfi_flow_free(flow->stems.at);
	cfi_flow_free(flow->offers.at);
	cfi_flow_free(flow->path.at);
	cfi_flow_free(flow->stack.at);
	cfi_flow_free(flow->order.at);
	cfi_flow_free(flow->scratch.at);
	cfi_flow_free(flow);
}

void
cfi_flow_add(struct cfi_flow *flow, const struct cfi_fact *facts, size_t count)
{
	for (size_t i = 0; i < count; i++, flow->facts++) {
		const struct cfi_fact *fact = &facts[i];
		uint32_t dst = name_node(&flow->graph, fact->cf_dst);
		uint32_t src = name_node(&flow->graph, fact->cf_src);
		bool store = fact->cf_kind == CFI_FACT_STORE;
		struct edge edge = {
			.to = { store ? src : dst, fact->cf_key, fact->cf_kind,
			    fact->cf_pass },
			.owner = store ? dst : src,
			.origin = flow->facts,
		};

		if (fact->cf_kind == CFI_FACT_TOKEN)
			edge.to.ce_pass = 1u << CFI_CLASS_OF(fact->cf_src);
		add_edge(&flow->graph, &edge);
	}
}

void
cfi_flow_solve(struct cfi_flow *flow)
{
	struct graph *g = &flow->graph;

	if (g->ids.count > 0 && g->base.cg_nodes > 0)
		reach_added_parts(flow);
	for (uint32_t first = 0, end = 0; first < g->edges.count; first = end) {
		for (; end < g->edges.count; end++)
			attach_edge(flow, end);
		for (unsigned cls = 0; cls < CLASSES; cls++)
			wave(flow, cls, first, end);
	}
}

void
cfi_flow_tokens(const struct cfi_flow *flow, uint64_t node,
    enum cfi_flow_which which, cfi_flow_token_t *visit, void *arg)
{
	const struct graph *g = &flow->graph;
	uint32_t n = find_node(g, node), count;
	const uint32_t *base;

	if (n == NONE)
		return;
	base = base_tokens(g, n, &count);
	if (which & CFI_FLOW_BASE)
		for (uint32_t i = 0; i < count; i++)
			visit(arg, node_id(g, base[i]));
	if (!(which & CFI_FLOW_ADDED) || g->places.at[n] == 0)
		return;
	for (unsigned cls = 0; cls < CLASSES; cls++) {
		struct list all = tokens_of(&g->sets,
		    g->nodes.at[g->places.at[n] - 1].held[cls]);

		for (uint32_t i = 0, from = 0; i < all.count; i++)
			if (!seek_token(base, count, &from, all.at[i]))
				visit(arg, node_id(g, all.at[i]));
	}
}

#ifndef _KERNEL
void
cfi_flow_nodes(const struct cfi_flow *flow, cfi_flow_node_t *visit, void *arg)
{
	static const struct node untouched;
	const struct graph *g = &flow->graph;
	struct lists seen = { 0 };

	for (uint32_t i = 0; i < g->ids.count; i++) {
		uint32_t place = g->places.at[g->base.cg_nodes + i];
		const struct node *node = place == 0 ? &untouched :
						       &g->nodes.at[place - 1];

		visit(arg, g->ids.at[i],
		    lists_number(&seen, node->held, CLASSES));
	}
	lists_free(&seen);
}

void
cfi_flow_edges(const struct cfi_flow *flow, cfi_flow_edge_t *visit, void *arg)
{
	const struct graph *g = &flow->graph;

	for (uint32_t e = 0; e < g->edges.count; e++) {
		const struct edge *edge = &g->edges.at[e];
		uint64_t owner = node_id(g, edge->owner);
		uint64_t other = node_id(g, edge->to.ce_other);
		bool store = edge->to.ce_kind == CFI_FACT_STORE;
		struct cfi_fact fact = { store ? owner : other,
			store ? other : owner, edge->to.ce_key,
			edge->to.ce_kind, edge->to.ce_pass };

		if (fact.cf_kind != CFI_FACT_TOKEN)
			visit(arg, &fact, edge->origin);
	}
}
#endif
