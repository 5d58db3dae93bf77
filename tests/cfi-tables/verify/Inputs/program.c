/* SPDX-License-Identifier: BSD-2-Clause */

/* A hosted program with a wide set, a narrow one, an import and a switch. */

#include <stdio.h>
#include <string.h>

#define STEP(n)                     \
	static int step##n(int x)   \
	{                           \
		return (x * n + 1); \
	}
STEP(2)
STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9) STEP(10)

    struct machine {
	int (*step[8])(int);
	int (*finish)(int);
	int (*print)(const char *);
} machine = { { step2, step3, step4, step5, step6, step7, step8, step9 },
	step10, puts };

static inline __attribute__((always_inline)) int
advance(int x)
{
	return (machine.step[x & 7](x));
}

__attribute__((noinline)) void
describe(int x)
{
	switch (x) {
	case 0:
		putchar('a');
		break;
	case 1:
		printf("%d", x);
		break;
	case 2:
		fflush(stdout);
		break;
	case 3:
		perror("b");
		break;
	case 4:
		fputs("c", stderr);
		break;
	case 5:
		clearerr(stdin);
		break;
	case 6:
		rewind(stdin);
		break;
	case 7:
		getchar();
		break;
	}
}

int
main(int argc, char **argv)
{
	describe(argc);
	return (machine.print(argv[0]) <
	    machine.finish(advance(advance(argc))) - 1000);
}
