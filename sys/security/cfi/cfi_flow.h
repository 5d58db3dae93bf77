/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The flow solver.  cfi-tables runs it on a whole program's facts; the kernel
 * runs it on the loaded modules' facts, on top of its own solved graph.
 */

#ifndef _SECURITY_CFI_CFI_FLOW_H_
#define _SECURITY_CFI_CFI_FLOW_H_

#include "cfi_format.h"

#ifdef __cplusplus
extern "C" {
#endif

struct cfi_flow;

/* A token's parts all come from its stem. */
static inline uint64_t
cfi_flow_stem(uint64_t id)
{
	return ((id ^ (id >> 29)) * 0xbf58476d1ce4e5b9);
}

static inline uint64_t
cfi_flow_stem_part(uint64_t stem, uint32_t key)
{
	uint64_t id = stem + key;

	id = (id ^ (id >> 32)) * 0x94d049bb133111eb;
	return ((id ^ (id >> 31)) << CFI_CLASS_BITS);
}

/* The node for part key of a token.  Part 0 is the token's own node. */
static inline uint64_t
cfi_flow_part(uint64_t id, uint32_t key)
{
	return (key == 0 ? id : cfi_flow_stem_part(cfi_flow_stem(id), key));
}

/* The user supplies these.  Memory comes zeroed, and allocation cannot fail. */
void *cfi_flow_alloc(size_t size);
void cfi_flow_free(void *memory);

/* Start from a solved graph, or from nothing if base is NULL. */
struct cfi_flow *cfi_flow_create(const struct cfi_graph *base);
void cfi_flow_destroy(struct cfi_flow *flow);

/* Add every fact first, then solve once. */
void cfi_flow_add(struct cfi_flow *flow, const struct cfi_fact *facts,
    size_t count);
void cfi_flow_solve(struct cfi_flow *flow);

/* Which tokens of a node to visit. */
enum cfi_flow_which {
	CFI_FLOW_BASE = 1,  /* those that the base graph has */
	CFI_FLOW_ADDED = 2, /* those that only the added facts bring */
	CFI_FLOW_ALL = 3,
};

typedef void cfi_flow_token_t(void *arg, uint64_t token);
void cfi_flow_tokens(const struct cfi_flow *flow, uint64_t node,
    enum cfi_flow_which which, cfi_flow_token_t *visit, void *arg);

/* The origin of a copy between a hub and one of its parts. */
#define CFI_FLOW_TO_HUB	  (~1u)
#define CFI_FLOW_FROM_HUB (~2u)

#ifndef _KERNEL
/*
 * Visit every added node, and every hub: a node that solving put between loads
 * or stores and their parts.  Nodes have the same set if they hold the same
 * tokens.  Sets count from 0, in order of first appearance.
 */
typedef void cfi_flow_node_t(void *arg, uint64_t node, uint32_t set);
void cfi_flow_nodes(const struct cfi_flow *flow, cfi_flow_node_t *visit,
    void *arg);

/*
 * Visit every copy, load and store, with the copies that solving derived.
 * origin counts added facts from 0, and names the one that gave rise to each.
 * The copies between a hub and its parts come before the hub's others.
 */
typedef void cfi_flow_edge_t(void *arg, const struct cfi_fact *fact,
    uint32_t origin);
void cfi_flow_edges(const struct cfi_flow *flow, cfi_flow_edge_t *visit,
    void *arg);
#endif

#ifdef __cplusplus
}
#endif

#endif /* !_SECURITY_CFI_CFI_FLOW_H_ */
