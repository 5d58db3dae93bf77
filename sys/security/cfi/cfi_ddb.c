/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Refuses ddb(4)'s "call" command.  Its target is whatever is typed, so no
 * table could hold it, and a violation inside the debugger would help nobody.
 */

#include <sys/param.h>
#include <sys/systm.h>

#include "cfi_ddb.h"

int db_cfi_call(db_expr_t, db_expr_t *, int, db_expr_t *);

int
db_cfi_call(db_expr_t address __unused, db_expr_t *result __unused,
    int count __unused, db_expr_t *arguments __unused)
{
	db_printf("cfi: this kernel cannot call a function by its address; "
		  "for doadump, use 'dump'\n");
	return (0);
}
