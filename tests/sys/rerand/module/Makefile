# SPDX-License-Identifier: BSD-2-Clause

KMOD=	rerand_test
SRCS=	rerand_test.c rerand_test_calls.c

RERAND_MODULES=	${KMOD}

.include <bsd.kmod.mk>
