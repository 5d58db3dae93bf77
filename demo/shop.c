/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A till with a memory error.  Usage: shop [ITEM PRICE]
 *
 * Its three handlers have one C type, so a check of signatures would let any
 * stand in for another.
 */

#include <stdio.h>
#include <stdlib.h>

typedef void handler_t(long cents);

struct till {
	long prices[4];
	handler_t *pay;
	handler_t *refund;
};

static void
pay_by_card(long cents)
{
	printf("charged %ld cents to the card\n", cents);
}

static void
pay_in_cash(long cents)
{
	printf("took %ld cents in cash\n", cents);
}

static void
open_the_drawer(long cents)
{
	printf("opened the drawer and handed out %ld cents\n", cents);
}

struct till till = { { 250, 400, 125, 990 }, pay_by_card, open_the_drawer };

static __attribute__((noinline)) void
sell(struct till *t, int item)
{
	t->pay(t->prices[item]);
}

int
main(int argc, char **argv)
{
	if (getenv("SHOP_CASH") != NULL)
		till.pay = pay_in_cash;

	/* The error: nothing checks ITEM, and item 4 is till.pay. */
	if (argc == 3)
		till.prices[atoi(argv[1])] = strtol(argv[2], NULL, 0);

	if (getenv("SHOP_REFUND") != NULL)
		till.refund(till.prices[3]);
	else
		sell(&till, 3);
	return (0);
}
