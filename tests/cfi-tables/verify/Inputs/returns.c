/* SPDX-License-Identifier: BSD-2-Clause */

/* Functions whose callers are easy to count, for a program or a kernel. */

#define FUNCTION(name, value)                       \
	__attribute__((noinline)) long name(long x) \
	{                                           \
		return (value);                     \
	}

FUNCTION(once, x + 1)
FUNCTION(thrice, x * 3)
FUNCTION(member, x - 5)
FUNCTION(sibling, x ^ 9)
FUNCTION(jumped_to, x << 2)
FUNCTION(uncalled, x ^ 0x1122334455667788)

/* In jumps.S. */
long jumper(long), faller(long);

long (*volatile operations[])(long) = { member, sibling };
char room[4096] = { 1 };

int
main(int argc, char **argv)
{
	long x = thrice(thrice(thrice(once(argc))));

	return (faller(jumper(member(operations[argc & 1](x)))) == 0);
}
