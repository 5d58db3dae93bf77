/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A movable module that tells its secrets.  See ../request.h.
 */

#ifndef _RERAND_TEST_H_
#define _RERAND_TEST_H_

/* The address that the module's code is running at. */
#define RERAND_TEST_WHERE	  "debug.rerand_test.where"
/* Sleeps in the module until a signal, then acts like "where". */
#define RERAND_TEST_SLEEP	  "debug.rerand_test.sleep"
/* The address that the latest sleeper is at, or 0. */
#define RERAND_TEST_SLEEPER	  "debug.rerand_test.sleeper"
/* An address on the latest sleeper's stack. */
#define RERAND_TEST_SLEEPER_STACK "debug.rerand_test.sleeper_stack"
/* Prints a backtrace, as a panic would. */
#define RERAND_TEST_BACKTRACE	  "debug.rerand_test.backtrace"
/* Leaves the address that the code is running at in a variable. */
#define RERAND_TEST_KEEP	  "debug.rerand_test.keep"
/* Keeps the processor in the module for so many ticks. */
#define RERAND_TEST_SPIN	  "debug.rerand_test.spin"
/* The word at an address.  A bad one shows what a panic looks like. */
#define RERAND_TEST_LOAD	  "debug.rerand_test.load"
/* What one of the module's function pointers holds. */
#define RERAND_TEST_POINTER	  "debug.rerand_test.pointer"
/* Mixes the argument by every kind of call; see rerand_test_mix(). */
#define RERAND_TEST_COMPUTE	  "debug.rerand_test.compute"
/* The last-level page table entry for an address, with its 4 KB frame. */
#define RERAND_TEST_ENTRY	  "debug.rerand_test.entry"
/* The same for a physical address's place in the direct map. */
#define RERAND_TEST_DIRECT	  "debug.rerand_test.direct"
/* 1 if a static function of the kernel's gives the right answer. */
#define RERAND_TEST_KERNEL_STATIC "debug.rerand_test.kernel_static"

/* Takes a range, and counts the words of kernel memory that lie within it. */
#define RERAND_TEST_SCAN "debug.rerand_test.scan"

/* The start is negated so that a search does not find its own argument. */
struct rerand_test_range {
	uint64_t minus_start, size;
};

static inline int
rerand_test_within(const struct rerand_test_range *range, uint64_t word)
{
	return (word + range->minus_start < range->size);
}

/* Too large for registers. */
struct rerand_test_triple {
	uint64_t first, second, third;
};

/* These are inline so that the test can work out the same answers. */
static inline uint64_t
rerand_test_nine(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
    uint64_t f, uint64_t g, signed char h, uint64_t i)
{
	return (a + 3 * b + 5 * c + 7 * d + 11 * e + 13 * f + 17 * g + 19 * h +
	    23 * i);
}

static inline struct rerand_test_triple
rerand_test_rotate(struct rerand_test_triple t, uint64_t add)
{
	return (
	    (struct rerand_test_triple){ t.second, t.third + add, t.first });
}

/* Returned in two registers. */
static inline __uint128_t
rerand_test_square(uint64_t x)
{
	return ((__uint128_t)x * x);
}

/* Dense enough to be given a table. */
static inline uint64_t
rerand_test_choose(uint64_t x)
{
	switch (x % 8) {
	case 0:
		return (x + 1);
	case 1:
		return (x * 3);
	case 2:
		return (x >> 2);
	case 3:
		return (x ^ 0x55);
	case 4:
		return (x / 7);
	case 5:
		return (x << 5);
	case 6:
		return (~x);
	default:
		return (x % 1009);
	}
}

struct rerand_test_calls {
	__typeof(rerand_test_nine) *nine;
	__typeof(rerand_test_rotate) *rotate;
	__typeof(rerand_test_square) *square;
	__typeof(rerand_test_choose) *choose;
};

#define RERAND_TEST_CALLS                                           \
	{ rerand_test_nine, rerand_test_rotate, rerand_test_square, \
		rerand_test_choose }

static inline uint64_t
rerand_test_mix(const volatile struct rerand_test_calls *calls, uint64_t x)
{
	struct rerand_test_triple t;
	__uint128_t square;

	t.first = calls->nine(x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, -7,
	    x + 8);
	square = calls->square(~t.first);
	t.second = square;
	t.third = square >> 64;
	t = calls->rotate(t, calls->choose(x));
	return (t.first + 3 * t.second + 5 * t.third);
}

#ifdef _KERNEL
uint64_t rerand_test_compute(uint64_t);
uint64_t rerand_test_where(void);
#endif

#endif /* !_RERAND_TEST_H_ */
