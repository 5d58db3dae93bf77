/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What we use of ddb(4), whose headers FreeBSD does not install.  Where the
 * source tree has them, the compiler holds these declarations to them.
 */

#ifndef _SECURITY_CFI_CFI_DDB_H_
#define _SECURITY_CFI_CFI_DDB_H_

#include <machine/db_machdep.h>

#if __has_include(<ddb/ddb.h>)
#include <ddb/ddb.h>
/* This one depends on that above. */
#include <ddb/db_sym.h>
#endif

#define DB_STGY_ANY  0
#define DB_STGY_PROC 2

extern volatile int db_pager_quit;

void db_decode_syscall(struct thread *, u_int);
int db_printf(const char *, ...);
void db_printsym(db_expr_t, int strategy);
const char *db_search_symbol(db_addr_t, int strategy, db_expr_t *offset);
void db_symbol_values(const char *symbol, const char **name, db_expr_t *value);

#endif /* !_SECURITY_CFI_CFI_DDB_H_ */
