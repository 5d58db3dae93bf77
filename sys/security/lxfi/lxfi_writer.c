/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The kernel's calls through pointers that a module could have written.  Such a
 * module must have CALL for the target, under that pointer's contract.  This is
 * plain C, which also runs on the host.
 *
 * Any code may come here, an NMI's handler and the debugger too, so it takes no
 * lock.  A record is never freed.  One that leaves its bucket is counted in
 * lb_retired before it is changed, and the reader then starts again.
 */

#include "lxfi_gate.h"

#define READ(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)

struct reader {
	const struct lxfi_bucket *bucket;
	unsigned retired;

	/* A consistent copy of one record. */
	const struct lxfi_cap *next;
	const struct lxfi_principal *owner;
	const struct lxfi_module *module;
};

static inline void
restart(struct reader *r)
{
	r->retired = __atomic_load_n(&r->bucket->lb_retired, __ATOMIC_ACQUIRE);
	r->next = __atomic_load_n(&r->bucket->lb_first, __ATOMIC_ACQUIRE);
}

static inline struct reader
read_page(uintptr_t address)
{
	struct reader r = { .bucket = lxfi_bucket(address) };

	restart(&r);
	return (r);
}

/* Goes to the next record of a type that overlaps a range.  Some may repeat. */
static inline bool
advance(struct reader *r, uint64_t type, uintptr_t base, size_t size)
{
	while (r->next != NULL) {
		const struct lxfi_cap *cap = r->next;
		uintptr_t start = READ(cap->lc_base);
		bool found = READ(cap->lc_type) == type &&
		    (start - base < size || base - start < READ(cap->lc_size));

		if (found) {
			r->owner = READ(cap->lc_owner);
			r->module = READ(cap->lc_module);
		}
		r->next = READ(cap->lc_next);
		/* Pairs with the fence in retire(). */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (READ(r->bucket->lb_retired) != r->retired)
			restart(r);
		else if (found)
			return (true);
	}
	return (false);
}

static bool
may_give(const struct lxfi_module *m, uintptr_t function, const char *fields)
{
	while (*fields != '\0') {
		struct reader r = read_page(function);
		size_t length = 0;
		uint64_t type;

		while (fields[length] != '\0' && fields[length] != ' ')
			length++;
		type = LXFI_TYPE(LXFI_CALL, lxfi_entry_hash(fields, length));
		while (advance(&r, type, function, 1)) {
			if (r.module == m)
				return (true);
		}
		fields += length + (fields[length] == ' ');
	}
	return (false);
}

void
__lxfi_kernel_call(uintptr_t slot, uintptr_t function, const char *fields)
{
	struct reader r = read_page(slot);

	while (advance(&r, LXFI_WRITE, slot, sizeof(function))) {
		if (function == 0 || may_give(r.module, function, fields))
			continue;
		lxfi_violation(
		    &(struct lxfi_violation){ .lv_principal = r.owner,
			.lv_type = LXFI_CALL,
			.lv_base = function,
			.lv_size = 1,
			.lv_problem = "lacks",
			.lv_why = *fields != '\0' ? fields : "a pointer",
			.lv_site = (uintptr_t)__builtin_return_address(0),
			.lv_slot = slot });
		return;
	}
}
