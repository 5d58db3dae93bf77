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
#include "lxfi_table.h"

struct reader {
	uintptr_t base;
	size_t size;
	unsigned retired;
	uint32_t chains; /* those still to read */

	/* A consistent copy of one record. */
	const struct lxfi_cap *next;
	const struct lxfi_principal *owner;
	const struct lxfi_module *module;
};

static inline void
restart(struct reader *r)
{
	r->retired = LXFI_RECORD(lxfi_bucket(r->base)->lb_retired);
	r->chains = lxfi_near(r->base, r->size);
	r->next = NULL;
}

static inline struct reader
read_range(uintptr_t base, size_t size)
{
	struct reader r = { .base = base, .size = lxfi_in_page(base, size) };

	restart(&r);
	return (r);
}

/* Goes to the next live record of a type in the range.  Some may repeat. */
static inline bool
advance(struct reader *r, uint64_t type)
{
	const struct lxfi_bucket *bucket = lxfi_bucket(r->base);

	while (r->next != NULL || r->chains != 0) {
		const struct lxfi_cap *cap = r->next;
		bool found = false;

		if (cap == NULL) {
			r->next = LXFI_RECORD(
			    bucket->lb_chains[__builtin_ctz(r->chains)]);
			r->chains &= r->chains - 1;
		} else {
			uintptr_t start = LXFI_READ(cap->lc_open);

			found = LXFI_READ(cap->lc_type) == type &&
			    (start - r->base < r->size ||
				r->base - start < LXFI_READ(cap->lc_size));
			if (found) {
				r->owner = LXFI_READ(cap->lc_owner);
				r->module = LXFI_READ(cap->lc_module);
			}
			r->next = LXFI_READ(cap->lc_next);
		}
		/* Pairs with the fence in lxfi_retire(). */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (LXFI_READ(bucket->lb_retired) != r->retired)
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
		struct reader r = read_range(function, 1);
		size_t length = 0;
		uint64_t type;

		while (fields[length] != '\0' && fields[length] != ' ')
			length++;
		type = LXFI_TYPE(LXFI_CALL, lxfi_entry_hash(fields, length));
		while (advance(&r, type)) {
			if (r.module == m)
				return (true);
		}
		fields += length + (fields[length] == ' ');
	}
	return (false);
}

static __attribute__((__noinline__)) LXFI_RARE void
check_writers(uintptr_t slot, uintptr_t function, const char *fields,
    uintptr_t site)
{
	struct reader r = read_range(slot, sizeof(function));

	while (advance(&r, LXFI_WRITE)) {
		if (function == 0 || may_give(r.module, function, fields))
			continue;
		/* The module may have gone meanwhile, its WRITEs first. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (LXFI_READ(lxfi_bucket(slot)->lb_retired) != r.retired) {
			restart(&r);
			continue;
		}
		lxfi_violation(
		    &(struct lxfi_violation){ .lv_principal = r.owner,
			.lv_type = LXFI_CALL,
			.lv_base = function,
			.lv_size = 1,
			.lv_problem = "lacks",
			.lv_why = *fields != '\0' ? fields : "a pointer",
			.lv_site = site,
			.lv_slot = slot });
		return;
	}
}

/* A module is often given a field or two of a structure that has pointers. */
void
__lxfi_kernel_call(uintptr_t slot, uintptr_t function, const char *fields)
{
	if (!LXFI_LIKELY(
		(LXFI_READ(lxfi_bucket(slot)->lb_lines) >> lxfi_line(slot) &
		    1) == 0 &&
		slot % sizeof(function) == 0))
		check_writers(slot, function, fields,
		    (uintptr_t)__builtin_return_address(0));
}
