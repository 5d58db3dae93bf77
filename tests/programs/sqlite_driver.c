/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Runs an SQL script on a database file, with callbacks of each kind that an
 * application gives SQLite.  Usage: sqlite SCRIPT ROUNDS
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sqlite3.h"

#define DATABASE "workload.db"

static void
mix(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	unsigned value = sqlite3_value_int(argv[0]);

	sqlite3_result_int(context, value * 2654435761u >> 8);
}

static sqlite3_int64 *
total(sqlite3_context *context)
{
	return (sqlite3_aggregate_context(context, sizeof(sqlite3_int64)));
}

static void
total_add(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	*total(context) += sqlite3_value_int64(argv[0]);
}

static void
total_remove(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	*total(context) -= sqlite3_value_int64(argv[0]);
}

static void
total_value(sqlite3_context *context)
{
	sqlite3_result_text(context, sqlite3_mprintf("%lld", *total(context)),
	    -1, sqlite3_free);
}

static int
backwards(void *arg, int alen, const void *a, int blen, const void *b)
{
	int order = memcmp(b, a, alen < blen ? alen : blen);

	return (order != 0 ? order : blen - alen);
}

/* series(N) is a virtual table of the numbers from 1 to N. */
struct series {
	sqlite3_vtab_cursor base;
	int value, last;
};

static int
series_connect(sqlite3 *db, void *arg, int argc, const char *const *argv,
    sqlite3_vtab **table, char **error)
{
	*table = calloc(1, sizeof(**table));
	return (sqlite3_declare_vtab(db, "CREATE TABLE x(value, last HIDDEN)"));
}

static int
series_disconnect(sqlite3_vtab *table)
{
	free(table);
	return (SQLITE_OK);
}

static int
series_plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
	for (int i = 0; i < info->nConstraint; i++)
		if (info->aConstraint[i].iColumn == 1 &&
		    info->aConstraint[i].usable) {
			info->aConstraintUsage[i].argvIndex = 1;
			info->aConstraintUsage[i].omit = 1;
			return (SQLITE_OK);
		}
	return (SQLITE_CONSTRAINT);
}

static int
series_open(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
	*cursor = calloc(1, sizeof(struct series));
	return (SQLITE_OK);
}

static int
series_close(sqlite3_vtab_cursor *cursor)
{
	free(cursor);
	return (SQLITE_OK);
}

static int
series_start(sqlite3_vtab_cursor *cursor, int plan, const char *name, int argc,
    sqlite3_value **argv)
{
	struct series *series = (struct series *)cursor;

	series->value = 1;
	series->last = sqlite3_value_int(argv[0]);
	return (SQLITE_OK);
}

static int
series_next(sqlite3_vtab_cursor *cursor)
{
	((struct series *)cursor)->value++;
	return (SQLITE_OK);
}

static int
series_eof(sqlite3_vtab_cursor *cursor)
{
	struct series *series = (struct series *)cursor;

	return (series->value > series->last);
}

static int
series_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
	sqlite3_result_int(context, ((struct series *)cursor)->value);
	return (SQLITE_OK);
}

static int
series_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid)
{
	*rowid = ((struct series *)cursor)->value;
	return (SQLITE_OK);
}

static const sqlite3_module series_module = {
	.xConnect = series_connect,
	.xDisconnect = series_disconnect,
	.xBestIndex = series_plan,
	.xOpen = series_open,
	.xClose = series_close,
	.xFilter = series_start,
	.xNext = series_next,
	.xEof = series_eof,
	.xColumn = series_column,
	.xRowid = series_rowid,
};

static int
count_commit(void *count)
{
	++*(int *)count;
	return (0);
}

static int
count_statement(unsigned event, void *count, void *statement, void *text)
{
	++*(int *)count;
	return (0);
}

static int
print_row(void *arg, int count, char **values, char **names)
{
	for (int i = 0; i < count; i++)
		printf("%s%c", values[i] != NULL ? values[i] : "NULL",
		    i + 1 < count ? '|' : '\n');
	return (0);
}

/* SQLite keeps automatic extensions as void (*)(void), and casts them back. */
static int
extend(sqlite3 *db, char **error, const sqlite3_api_routines *api)
{
	return (sqlite3_create_function_v2(db, "mix", 1, SQLITE_UTF8, malloc(1),
		    mix, NULL, NULL, free) |
	    sqlite3_create_window_function(db, "total_of", 1, SQLITE_UTF8, NULL,
		total_add, total_value, total_value, total_remove, NULL) |
	    sqlite3_create_collation(db, "backwards", SQLITE_UTF8, NULL,
		backwards) |
	    sqlite3_create_module(db, "series", &series_module, NULL));
}

static void
run(const char *script)
{
	int commits = 0, statements = 0;
	sqlite3 *db;

	if (sqlite3_open(DATABASE, &db) != SQLITE_OK)
		errx(1, "%s", sqlite3_errmsg(db));
	sqlite3_commit_hook(db, count_commit, &commits);
	sqlite3_trace_v2(db, SQLITE_TRACE_STMT, count_statement, &statements);
	if (sqlite3_exec(db, script, print_row, NULL, NULL) != SQLITE_OK ||
	    sqlite3_close(db) != SQLITE_OK)
		errx(1, "%s", sqlite3_errmsg(db));
	printf("%d commits, %d statements\n", commits, statements);
	unlink(DATABASE);
}

int
main(int argc, char **argv)
{
	char *script = NULL;
	size_t size = 0;
	FILE *file;

	if (argc != 3)
		errx(2, "usage: sqlite SCRIPT ROUNDS");
	if ((file = fopen(argv[1], "r")) == NULL ||
	    getdelim(&script, &size, '\0', file) < 0)
		err(1, "%s", argv[1]);
	sqlite3_auto_extension((void (*)(void))extend);
	for (int rounds = atoi(argv[2]); rounds > 0; rounds--)
		run(script);
	puts("done");
	return (0);
}
