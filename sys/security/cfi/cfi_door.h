/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * How foreign code, which has no facts, joins the flow graph.
 *
 * All foreign code shares one pool: the functions whose address it takes, and
 * those that it is handed.  One token stands for the pool, and a set that the
 * token reaches admits any member.  Only kobj methods are kept apart.
 *
 * The token gets in by doors.  A symbol's door is a node that holds the
 * symbol's function or variable, and the fields that a user of the symbol may
 * fill.  Each analysed binary has the facts that fill its doors, sorted by
 * cf_dst, and the kernel's ci_facts say what foreign code does with what is
 * behind them.  None of these count until a module with foreign code is loaded.
 */

#ifndef _SECURITY_CFI_CFI_DOOR_H_
#define _SECURITY_CFI_CFI_DOOR_H_

#include "cfi_flow.h"

#define CFI_DOOR_SET	 "cfi_doors"
#define CFI_DOOR_SECTION "set_" CFI_DOOR_SET

/*
 * A module that links a vendor's objects has this in place of CFI_IMAGE_SET,
 * and symbols that start so at the two ends of each of those objects' sections.
 */
#define CFI_MIXED_SET	  "cfi_mixed"
#define CFI_MIXED_SECTION "set_" CFI_MIXED_SET
#define CFI_VENDOR_BEGIN  "__cfi_vendor_begin."
#define CFI_VENDOR_END	  "__cfi_vendor_end."

/* Doors that no symbol names. */
#define CFI_DOOR_CORE	      "<core>" /* open to every module */
#define CFI_DOOR_RESOLVERS    "<resolvers>"
#define CFI_DOOR_CONSTRUCTORS "<constructors>"

/* Ids that both the tool and the loader need.  No hash is this small. */
#define CFI_FIXED_ID(n, class) ((uint64_t)(n) << CFI_CLASS_BITS | (class))
#define CFI_NODE_IMPORTS       CFI_FIXED_ID(1, CFI_CLASS_CELL)
#define CFI_NODE_EXPORTS       CFI_FIXED_ID(2, CFI_CLASS_CELL)
#define CFI_NODE_POOL	       CFI_FIXED_ID(3, CFI_CLASS_CELL)
#define CFI_TOKEN_POOL	       CFI_FIXED_ID(4, CFI_CLASS_CODE)
#define CFI_TOKEN_TAKEN	       CFI_FIXED_ID(5, CFI_CLASS_CODE) /* their targets */
#define CFI_TOKEN_METHOD       CFI_FIXED_ID(6, CFI_CLASS_CODE) /* their flows */

/* The kernel's link makes it, empty.  A member's index is half its address. */
extern const struct cfi_set cfi_pool;

enum cfi_door_side {
	CFI_DOOR_IMPORT = 1, /* for foreign code that uses the symbol */
	CFI_DOOR_EXPORT,     /* for foreign code that defines it */
	CFI_DOOR_METHOD,     /* holds the address of a descriptor's methods */
	CFI_DOOR_CALLERS,    /* for foreign code that has such a method */
};

/* FNV-1a, since the kernel lacks the hash that names other nodes. */
static inline uint64_t
cfi_door(const char *symbol, enum cfi_door_side side)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (; *symbol != '\0'; symbol++)
		hash = (hash ^ (unsigned char)*symbol) * 0x100000001b3;
	return (cfi_flow_part(hash, side));
}

#endif /* !_SECURITY_CFI_CFI_DOOR_H_ */
