/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What cfi-tables puts in an isolated module, and the kernel reads.
 */

#ifndef _SECURITY_LXFI_LXFI_FORMAT_H_
#define _SECURITY_LXFI_LXFI_FORMAT_H_

#include <sys/types.h>
#ifndef _KERNEL
#include <stdint.h>
#endif

/*
 * A capability is a type and a range.  A type has its kind in the low bits.
 * The rest is a hash: of a REF's name, or of the entry of a CALL or a SLOT.
 */
enum lxfi_kind {
	LXFI_WRITE, /* store anything there */
	LXFI_REF,   /* name that object or value to the kernel */
	LXFI_CALL,  /* call that function, or have the kernel call it */
	LXFI_SLOT,  /* store there what the CALL or REF of its hash names */
	LXFI_NAME,  /* not a right: the address is a name of the principal */
};

#define LXFI_KIND_MASK	      ((uint64_t)7)
#define LXFI_KIND(type)	      ((type) & LXFI_KIND_MASK)
#define LXFI_TYPE(kind, hash) (((hash) & ~LXFI_KIND_MASK) | (kind))

/* FNV-1a, since the kernel hashes the name of a pointer that it calls. */
static inline uint64_t
lxfi_entry_hash(const char *name, size_t length)
{
	uint64_t hash = 0xcbf29ce484222325;

	while (length-- != 0)
		hash = (hash ^ (uint8_t)*name++) * 0x100000001b3;
	return (hash);
}

/*
 * __lxfi_writable has a byte for each eighth of a page, in an address's low 29
 * bits.  It is 0 unless some principal may write a pointer that starts there.
 * Eight is the largest scale of a lea, which thus also drops the other bits.
 */
#define LXFI_PAGE_SHIFT	   12
#define LXFI_PAGE_PARTS	   8
#define LXFI_WRITABLE_SIZE (1 << (32 - LXFI_PAGE_SHIFT))

/* Not a type: matches every type. */
#define LXFI_ANY (~(uint64_t)0)

/* How many stores can each remember their last capability, in a principal. */
#define LXFI_SITES 256

/* How many values a gate can keep from before its call until after. */
#define LXFI_KEPT 4

/* What the shared principal starts with: an array of these from each unit. */
#define LXFI_GRANT_SET	   "lxfi_grants"
#define LXFI_GRANT_SECTION "set_" LXFI_GRANT_SET

struct lxfi_grant {
	uint64_t lg_type;
	uintptr_t lg_base;
	uint64_t lg_size;
};

/*
 * The word in which the loader leaves the module's struct lxfi_module.  Each
 * unit has one, and names it in a grant of this type, which gives nothing.
 */
#define LXFI_MODULE_SYMBOL "__lxfi_module"
#define LXFI_MODULE_GRANT  LXFI_NAME

#endif /* !_SECURITY_LXFI_LXFI_FORMAT_H_ */
