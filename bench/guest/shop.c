/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: shop DATABASE
 *
 * A shop's day on SQLite, with a write-ahead log.  It loads its customers, then
 * serves visits, each with a look at an account and a purchase in a transaction
 * of its own, and makes a report now and then.  Statements are prepared each
 * time, as most applications' are.
 */

#include <err.h>
#include <private/sqlite3/sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>

#define CUSTOMERS 2000
#define VISITS 400
#define REPORT_EVERY 100

static sqlite3 *database;

static void __printflike(1, 2) execute(const char *format, ...) {
  va_list arguments;
  char *text;

  va_start(arguments, format);
  text = sqlite3_vmprintf(format, arguments);
  va_end(arguments);
  if (sqlite3_exec(database, text, NULL, NULL, NULL) != SQLITE_OK)
    errx(1, "%s: %s", text, sqlite3_errmsg(database));
  sqlite3_free(text);
}

int main(int argc, char **argv) {
  if (argc != 2)
    errx(2, "usage: shop database");
  if (sqlite3_open(argv[1], &database) != SQLITE_OK)
    errx(1, "%s: %s", argv[1], sqlite3_errmsg(database));
  execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
          "BEGIN;"
          "CREATE TABLE customer(id INTEGER PRIMARY KEY, name UNIQUE, spent);"
          "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer, item, price);"
          "CREATE INDEX purchases ON sale(customer);"
          "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
          "  LIMIT %d) INSERT INTO customer SELECT i, 'name' || i, 0 FROM n;"
          "COMMIT",
          CUSTOMERS);
  for (int visit = 1; visit <= VISITS; visit++) {
    long who = random() % CUSTOMERS + 1, price = random() % 500;

    execute("SELECT * FROM customer c LEFT JOIN sale s ON s.customer = c.id "
            "WHERE name = 'name%ld'",
            who);
    execute("BEGIN; INSERT INTO sale VALUES(NULL, %ld, 'item%ld', %ld);"
            "UPDATE customer SET spent = spent + %ld WHERE id = %ld; COMMIT",
            who, price % 50, price, price, who);
    if (visit % REPORT_EVERY == 0)
      execute("SELECT item, sum(price) FROM sale GROUP BY item;"
              "SELECT name FROM customer ORDER BY spent DESC LIMIT 10");
  }
  return (sqlite3_close(database) != SQLITE_OK);
}
