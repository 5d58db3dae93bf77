/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * An inclusion-based flow solver with difference propagation.  Freestanding.
 *
 * The base graph is never copied: a base node gets a struct node only once
 * something reaches it, and that holds just the tokens and edges which the base
 * lacks.  Work comes from two queues.  A new edge is applied once to all that
 * its node holds; a node's new tokens are sent once along all its edges.
 */

#ifdef _KERNEL
#include <sys/param.h>
#else
#include <stdbool.h>
#include <stddef.h>
#endif

#include "cfi_flow.h"
#include "cfi_tokens.h"

#define CLASSES (1u << CFI_CLASS_BITS)

struct node {
	uint64_t id;
	tokens_t tokens;
	uint32_t base;	/* its number in the base, or NONE */
	uint32_t token; /* its number as a token, or NONE */
	uint32_t edges; /* the first that has been applied, or NONE */
	bool queued;
};

struct edge {
	struct cfi_edge to;
	uint32_t owner; /* the node whose tokens trigger it */
	uint32_t next;
	uint32_t origin;
};

/* Open addressing, at most half full.  A slot is 0 or an element's place + 1.
 */
struct lookup {
	uint32_t *slots;
	size_t mask;
};

struct cfi_flow {
	struct cfi_graph base;
	CFI_VECTOR(struct node) nodes;
	CFI_VECTOR(struct edge) edges;
	struct lookup node_lookup, edge_lookup;
	CFI_VECTOR(uint64_t) token_ids[CLASSES]; /* those not in the base */
	CFI_VECTOR(uint32_t) queue;
	tokens_t sending, missing; /* scratch */
	uint32_t facts;
	uint32_t applied; /* edges from here on are new */
};

static uint64_t
mix(uint64_t value)
{
	value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
	return (value ^ (value >> 29));
}

static uint64_t
edge_hash(const struct edge *edge)
{
	return (mix(mix((uint64_t)edge->owner << 32 | edge->to.ce_other) +
	    edge->to.ce_key));
}

static void
lookup_insert(struct lookup *lookup, uint64_t hash, uint32_t place)
{
	while (lookup->slots[hash & lookup->mask] != 0)
		hash++;
	lookup->slots[hash & lookup->mask] = place + 1;
}

/* Returns true if the lookup was emptied, to make room for count elements. */
static bool
lookup_grow(struct lookup *lookup, size_t count)
{
	if (2 * count <= lookup->mask)
		return (false);
	cfi_flow_free(lookup->slots);
	lookup->mask = lookup->mask * 4 + 3;
	lookup->slots = cfi_flow_alloc((lookup->mask + 1) * sizeof(uint32_t));
	return (true);
}

static uint32_t
find_node(const struct cfi_flow *flow, uint64_t id)
{
	const struct lookup *lookup = &flow->node_lookup;

	for (uint64_t hash = mix(id);; hash++) {
		uint32_t n = lookup->slots[hash & lookup->mask] - 1;

		if (n == NONE || flow->nodes.at[n].id == id)
			return (n);
	}
}

/* Unless create is set, a node that nothing has named is NONE. */
static uint32_t
get_node(struct cfi_flow *flow, uint64_t id, bool create)
{
	struct node node = { .id = id, .edges = NONE };
	uint32_t n = find_node(flow, id);

	if (n != NONE)
		return (n);
	node.base = node.token = find_base(&flow->base, id);
	if (node.base == NONE && !create)
		return (NONE);
	n = flow->nodes.count;
	CFI_VECTOR_PUSH(&flow->nodes, node);
	for (uint32_t i = lookup_grow(&flow->node_lookup, n + 1) ? 0 : n;
	    i <= n; i++)
		lookup_insert(&flow->node_lookup, mix(flow->nodes.at[i].id), i);
	return (n);
}

static void
add_edge(struct cfi_flow *flow, const struct edge *edge)
{
	struct lookup *lookup = &flow->edge_lookup;
	uint32_t n;

	for (uint64_t hash = edge_hash(edge);
	    (n = lookup->slots[hash & lookup->mask] - 1) != NONE; hash++) {
		const struct edge *old = &flow->edges.at[n];

		if (old->owner == edge->owner &&
		    old->to.ce_other == edge->to.ce_other &&
		    old->to.ce_key == edge->to.ce_key &&
		    old->to.ce_kind == edge->to.ce_kind &&
		    old->to.ce_pass == edge->to.ce_pass)
			return;
	}
	n = flow->edges.count;
	CFI_VECTOR_PUSH(&flow->edges, *edge);
	for (uint32_t i = lookup_grow(lookup, n + 1) ? 0 : n; i <= n; i++)
		lookup_insert(lookup, edge_hash(&flow->edges.at[i]), i);
}

static uint64_t
token_id(const struct cfi_flow *flow, const struct word *word, uint64_t bits)
{
	uint32_t number = token_number(word, bits);

	if (number < flow->base.cg_nodes)
		return (flow->base.cg_ids[number]);
	number -= flow->base.cg_nodes;
	return (flow->token_ids[word->position >> CLASS_SHIFT].at[number]);
}

static uint64_t
not_in_base(const struct cfi_flow *flow, const struct node *node,
    const struct word *word, uint64_t bits)
{
	if (node->base == NONE)
		return (bits);
	for (uint64_t rest = bits; rest != 0; rest &= rest - 1)
		if (base_holds(&flow->base, node->base,
			token_number(word, rest)))
			bits &= ~(rest & -rest);
	return (bits);
}

static void
give(struct cfi_flow *flow, uint32_t n, const tokens_t *tokens, unsigned pass)
{
	struct node *node = &flow->nodes.at[n];
	tokens_t *held = &node->tokens;
	uint32_t at = 0;
	bool grew = false;

	flow->missing.count = 0;
	for (uint32_t i = 0; i < tokens->count; i++) {
		struct word word = tokens->at[i];
		bool present;

		if ((pass >> (word.position >> CLASS_SHIFT) & 1) == 0)
			continue;
		at = seek_word(held, at, word.position);
		present = at < held->count &&
		    held->at[at].position == word.position;
		word.bits = word.unsent = not_in_base(flow, node, &word,
		    present ? word.bits & ~held->at[at].bits : word.bits);
		if (word.bits == 0)
			continue;
		grew = true;
		if (present) {
			held->at[at].bits |= word.bits;
			held->at[at].unsent |= word.bits;
		} else
			CFI_VECTOR_PUSH(&flow->missing, word);
	}
	insert_words(held, &flow->missing);
	if (grew && !node->queued) {
		node->queued = true;
		CFI_VECTOR_PUSH(&flow->queue, n);
	}
}

/* Add the copy that a load or a store makes through one part. */
static void
derive(struct cfi_flow *flow, const struct edge *edge, uint32_t part)
{
	bool load = edge->to.ce_kind == CFI_FACT_LOAD;
	struct edge copy = {
		.to.ce_other = load ? edge->to.ce_other : part,
		.to.ce_kind = CFI_FACT_COPY,
		.to.ce_pass = edge->to.ce_pass,
		.owner = load ? part : edge->to.ce_other,
		.origin = edge->origin,
	};

	add_edge(flow, &copy);
}

/* Both arguments are copies, because nodes and edges move as they grow. */
static void
apply(struct cfi_flow *flow, struct edge edge, tokens_t tokens)
{
	if (edge.to.ce_kind == CFI_FACT_COPY) {
		if (edge.to.ce_other != edge.owner)
			give(flow, edge.to.ce_other, &tokens, edge.to.ce_pass);
		return;
	}
	for (uint32_t i = 0; i < tokens.count; i++) {
		const struct word *word = &tokens.at[i];

		if (edge.to.ce_key == 0 &&
		    !CFI_CLASS_IS_WORD(word->position >> CLASS_SHIFT))
			continue;
		for (uint64_t bits = word->bits; bits != 0; bits &= bits - 1) {
			uint32_t part = get_node(flow,
			    cfi_flow_part(token_id(flow, word, bits),
				edge.to.ce_key),
			    false);

			if (part != NONE)
				derive(flow, &edge, part);
		}
	}
}

static struct edge
base_edge(struct cfi_flow *flow, uint32_t owner, uint32_t e)
{
	struct edge edge = { flow->base.cg_edges[e], owner, NONE, NONE };

	edge.to.ce_other = get_node(flow, flow->base.cg_ids[edge.to.ce_other],
	    true);
	return (edge);
}

/* A base node's tokens as a set, valid until the scratch is used again. */
static tokens_t
base_tokens(struct cfi_flow *flow, uint32_t b)
{
	const struct cfi_graph *base = &flow->base;
	tokens_t *set = &flow->sending;

	set->count = 0;
	for (unsigned kind = 0; kind < CLASSES; kind++) {
		for (uint32_t t = base->cg_token_start[b];
		    t < base->cg_token_start[b + 1]; t++) {
			uint32_t number = base->cg_tokens[t];
			struct word word;

			if (CFI_CLASS_OF(base->cg_ids[number]) != kind)
				continue;
			word = token_word(base->cg_ids[number], number);
			if (set->count > 0 &&
			    set->at[set->count - 1].position == word.position)
				set->at[set->count - 1].bits |= word.bits;
			else
				CFI_VECTOR_PUSH(set, word);
		}
	}
	return (*set);
}

static void
apply_new_edges(struct cfi_flow *flow)
{
	for (; flow->applied < flow->edges.count; flow->applied++) {
		struct edge edge = flow->edges.at[flow->applied];
		struct node *owner = &flow->nodes.at[edge.owner];
		uint32_t b = owner->base;

		flow->edges.at[flow->applied].next = owner->edges;
		owner->edges = flow->applied;
		apply(flow, edge, owner->tokens);
		if (b != NONE)
			apply(flow, edge, base_tokens(flow, b));
	}
}

static void
send_new_tokens(struct cfi_flow *flow, uint32_t n)
{
	struct node *node = &flow->nodes.at[n];
	uint32_t b = node->base;

	node->queued = false;
	flow->sending.count = 0;
	for (uint32_t i = 0; i < node->tokens.count; i++) {
		struct word word = node->tokens.at[i];

		if (word.unsent == 0)
			continue;
		word.bits = word.unsent;
		node->tokens.at[i].unsent = 0;
		CFI_VECTOR_PUSH(&flow->sending, word);
	}
	for (uint32_t e = node->edges; e != NONE; e = flow->edges.at[e].next)
		apply(flow, flow->edges.at[e], flow->sending);
	if (b == NONE)
		return;
	for (uint32_t e = flow->base.cg_edge_start[b];
	    e < flow->base.cg_edge_start[b + 1]; e++)
		apply(flow, base_edge(flow, n, e), flow->sending);
}

/*
 * The base is closed only over its own nodes.  An added fact may be the first
 * to name a part that a base load or store reaches through a base token.  Ids
 * are hashes, so only trying each such pair finds them.  Part 0 always existed.
 */
static void
reach_new_parts(struct cfi_flow *flow, uint32_t b, uint32_t e)
{
	const struct cfi_graph *base = &flow->base;

	for (uint32_t t = base->cg_token_start[b];
	    t < base->cg_token_start[b + 1]; t++) {
		uint32_t part = find_node(flow,
		    cfi_flow_part(base->cg_ids[base->cg_tokens[t]],
			base->cg_edges[e].ce_key));

		if (part != NONE && flow->nodes.at[part].base == NONE) {
			struct edge edge = base_edge(flow, NONE, e);

			derive(flow, &edge, part);
		}
	}
}

struct cfi_flow *
cfi_flow_create(const struct cfi_graph *base)
{
	struct cfi_flow *flow = cfi_flow_alloc(sizeof(*flow));

	if (base != NULL)
		flow->base = *base;
	flow->node_lookup.slots = cfi_flow_alloc(sizeof(uint32_t));
	flow->edge_lookup.slots = cfi_flow_alloc(sizeof(uint32_t));
	return (flow);
}

void
cfi_flow_destroy(struct cfi_flow *flow)
{
	for (uint32_t n = 0; n < flow->nodes.count; n++)
		cfi_flow_free(flow->nodes.at[n].tokens.at);
	for (unsigned kind = 0; kind < CLASSES; kind++)
		cfi_flow_free(flow->token_ids[kind].at);
	cfi_flow_free(flow->nodes.at);
	cfi_flow_free(flow->edges.at);
	cfi_flow_free(flow->node_lookup.slots);
	cfi_flow_free(flow->edge_lookup.slots);
	cfi_flow_free(flow->queue.at);
	cfi_flow_free(flow->sending.at);
	cfi_flow_free(flow->missing.at);
	cfi_flow_free(flow);
}

static void
add_token(struct cfi_flow *flow, uint32_t holder, struct node *token)
{
	unsigned kind = CFI_CLASS_OF(token->id);
	struct word word;

	if (token->token == NONE) {
		token->token = flow->base.cg_nodes +
		    flow->token_ids[kind].count;
		CFI_VECTOR_PUSH(&flow->token_ids[kind], token->id);
	}
	word = token_word(token->id, token->token);
	give(flow, holder, &(tokens_t){ &word, 1, 1 }, 1u << kind);
}

void
cfi_flow_add(struct cfi_flow *flow, const struct cfi_fact *facts, size_t count)
{
	for (size_t i = 0; i < count; i++, flow->facts++) {
		const struct cfi_fact *fact = &facts[i];
		uint32_t dst = get_node(flow, fact->cf_dst, true);
		uint32_t src = get_node(flow, fact->cf_src, true);
		bool store = fact->cf_kind == CFI_FACT_STORE;
		struct edge edge = {
			.to = { store ? src : dst, fact->cf_key, fact->cf_kind,
			    fact->cf_pass },
			.owner = store ? dst : src,
			.origin = flow->facts,
		};

		if (fact->cf_kind == CFI_FACT_TOKEN)
			add_token(flow, dst, &flow->nodes.at[src]);
		else
			add_edge(flow, &edge);
	}
}

void
cfi_flow_solve(struct cfi_flow *flow)
{
	const struct cfi_graph *base = &flow->base;

	if (flow->facts == 0)
		return;
	for (uint32_t b = 0; b < base->cg_nodes; b++)
		for (uint32_t e = base->cg_edge_start[b];
		    e < base->cg_edge_start[b + 1]; e++)
			if (base->cg_edges[e].ce_kind != CFI_FACT_COPY &&
			    base->cg_edges[e].ce_key != 0)
				reach_new_parts(flow, b, e);

	/* In rounds, so that a node gathers many tokens before it sends any. */
	for (apply_new_edges(flow); flow->queue.count > 0;) {
		uint32_t round = flow->queue.count;

		for (uint32_t i = 0; i < round; i++)
			send_new_tokens(flow, flow->queue.at[i]);
		flow->queue.count -= round;
		__builtin_memmove(flow->queue.at, flow->queue.at + round,
		    flow->queue.count * sizeof(uint32_t));
		apply_new_edges(flow);
	}
}

void
cfi_flow_tokens(const struct cfi_flow *flow, uint64_t node,
    enum cfi_flow_which which, cfi_flow_token_t *visit, void *arg)
{
	const struct cfi_graph *base = &flow->base;
	uint32_t n;

	if ((which & CFI_FLOW_BASE) && (n = find_base(base, node)) != NONE)
		for (uint32_t t = base->cg_token_start[n];
		    t < base->cg_token_start[n + 1]; t++)
			visit(arg, base->cg_ids[base->cg_tokens[t]]);
	if (!(which & CFI_FLOW_ADDED) || (n = find_node(flow, node)) == NONE)
		return;
	for (uint32_t i = 0; i < flow->nodes.at[n].tokens.count; i++) {
		const struct word *word = &flow->nodes.at[n].tokens.at[i];

		for (uint64_t bits = word->bits; bits != 0; bits &= bits - 1)
			visit(arg, token_id(flow, word, bits));
	}
}

#ifndef _KERNEL
void
cfi_flow_edges(const struct cfi_flow *flow, cfi_flow_edge_t *visit, void *arg)
{
	for (uint32_t e = 0; e < flow->edges.count; e++) {
		const struct edge *edge = &flow->edges.at[e];
		uint64_t owner = flow->nodes.at[edge->owner].id;
		uint64_t other = flow->nodes.at[edge->to.ce_other].id;
		bool store = edge->to.ce_kind == CFI_FACT_STORE;
		struct cfi_fact fact = { store ? owner : other,
			store ? other : owner, edge->to.ce_key,
			edge->to.ce_kind, edge->to.ce_pass };

		visit(arg, &fact, edge->origin);
	}
}
#endif
