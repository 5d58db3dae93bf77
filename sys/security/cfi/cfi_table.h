/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * How a table is sized and filled, for cfi-tables and the kernel's loader.
 *
 * A table is named by the address of its first slot; the word before that
 * holds its mask.  Any value but 0 may stand for a member.  To fill tables,
 * take the functions one at a time: choose an index from all the tables that
 * the function is to join, then put it in each, at cfi_table_place().
 */

#ifndef _SECURITY_CFI_CFI_TABLE_H_
#define _SECURITY_CFI_CFI_TABLE_H_

#include "cfi_format.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The slots of a new table, with room for a few members more. */
size_t cfi_table_slots_for(size_t members);

/* Make a table of 1 + slots zeroed words. */
static inline uintptr_t *
cfi_table_init(uintptr_t *words, size_t slots)
{
	words[0] = (slots - 1) * sizeof(uintptr_t);
	return (words + 1);
}

static inline uint32_t
cfi_table_mask(const uintptr_t *table)
{
	return ((uint32_t)table[-1]);
}

static inline size_t
cfi_table_slots(const uintptr_t *table)
{
	return (cfi_table_mask(table) / sizeof(uintptr_t) + 1);
}

/* The members that a table may hold before it needs to be replaced. */
static inline size_t
cfi_table_capacity(const uintptr_t *table)
{
	return (cfi_table_slots(table) / 2);
}

static inline size_t
cfi_table_home(const uintptr_t *table, uint32_t index)
{
	return ((index & cfi_table_mask(table)) / sizeof(uintptr_t));
}

/* The slot for a new member: its home, or else the next free one. */
size_t cfi_table_place(const uintptr_t *table, uint32_t index);

/* An index for function id, with a free home in as many tables as possible. */
uint32_t cfi_table_choose_index(uint64_t id, const uintptr_t *const *tables,
    size_t count);

#ifdef __cplusplus
}
#endif

#endif /* !_SECURITY_CFI_CFI_TABLE_H_ */
