-- SPDX-License-Identifier: BSD-2-Clause
--
-- Run by sqlite_driver.c, which supplies series(), mix(), total_of() and the
-- collation "backwards".

PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
PRAGMA foreign_keys = ON;
PRAGMA cache_size = 50; -- Small enough that sorts and pages spill to files.

CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, spent INTEGER DEFAULT 0);
CREATE TABLE sale(
  id INTEGER PRIMARY KEY,
  customer REFERENCES customer ON DELETE CASCADE,
  amount INTEGER CHECK (amount >= 0),
  day TEXT,
  half GENERATED ALWAYS AS (amount / 2)
);
CREATE INDEX sale_by_customer ON sale(customer, amount);
CREATE TRIGGER count_sale AFTER INSERT ON sale BEGIN
  UPDATE customer SET spent = spent + new.amount WHERE id = new.customer;
END;

BEGIN;
INSERT INTO customer(id, name) SELECT value, printf('c%x-%d', mix(value), value) FROM series(500);
INSERT INTO sale(customer, amount, day)
  SELECT mix(value) % 500 + 1, mix(value + 1) % 1000, date('2020-01-01', (value % 900) || ' days')
  FROM series(30000);
SAVEPOINT regret;
DELETE FROM sale WHERE amount > 100;
ROLLBACK TO regret;
COMMIT;
CREATE INDEX sale_by_month ON sale(substr(day, 1, 7)) WHERE amount > 10;
ANALYZE;

SELECT name, spent FROM customer ORDER BY spent DESC, id LIMIT 3;
SELECT name FROM customer ORDER BY name COLLATE backwards LIMIT 3;
SELECT count(*) FROM customer WHERE name LIKE 'C1%' OR name GLOB '*-4?' COLLATE nocase;
SELECT strftime('%Y', day), count(DISTINCT customer), round(avg(half), 2), total_of(amount)
  FROM sale JOIN customer ON customer.id = sale.customer GROUP BY 1;
SELECT sum(place), sum(running), sum(previous), sum(tile) FROM (
  SELECT rank() OVER w AS place, lag(amount) OVER w AS previous, ntile(4) OVER w AS tile,
    total_of(amount) OVER (w ROWS 2 PRECEDING) AS running
  FROM sale WINDOW w AS (PARTITION BY customer ORDER BY amount, id));
WITH RECURSIVE fib(a, b) AS (VALUES (0, 1) UNION ALL SELECT b, a + b FROM fib WHERE b < 100)
  SELECT group_concat(a) FROM fib;
SELECT count(*) FROM (SELECT amount FROM sale EXCEPT SELECT value FROM series(900));
SELECT floor(sqrt(1e6)), ceil(ln(100)), pow(2, 10), round(cos(0)), upper(hex(zeroblob(2)));

CREATE VIEW best AS SELECT * FROM customer WHERE spent > 35000;
INSERT INTO customer(id, name) VALUES (1, 'again') ON CONFLICT (id) DO UPDATE SET spent = -1
  RETURNING id, spent;
ALTER TABLE customer RENAME COLUMN name TO label;
DELETE FROM customer WHERE id % 7 = 0;
SELECT count(*), (SELECT count(*) FROM sale) FROM best;
SELECT name FROM pragma_table_info('customer');

SELECT json_group_array(json_object('id', id)) FROM customer WHERE id < 4;
SELECT fullkey, atom FROM json_tree('{"a": [1, {"b": "c"}]}') WHERE atom IS NOT NULL;

CREATE VIRTUAL TABLE note USING fts5(body, tokenize = 'porter unicode61');
INSERT INTO note SELECT 'selling ' || amount || ' penguins on ' || day FROM sale LIMIT 3000;
SELECT highlight(note, 0, '[', ']') FROM note('penguin sell 2021') ORDER BY rank, rowid LIMIT 2;
CREATE VIRTUAL TABLE box USING rtree(id, x0, x1);
INSERT INTO box SELECT id, amount, amount + 5 FROM sale LIMIT 3000;
SELECT count(*) FROM box WHERE x0 > 100 AND x1 < 200;

PRAGMA journal_mode = DELETE;
VACUUM;
PRAGMA mmap_size = 1000000;
ATTACH ':memory:' AS scratch;
CREATE TABLE scratch.copy AS SELECT * FROM sale;
SELECT sum(amount) FROM scratch.copy;
DROP TABLE note;
PRAGMA integrity_check;
