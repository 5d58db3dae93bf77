# SPDX-License-Identifier: BSD-2-Clause

KMOD=	rerand_test
SRCS=	rerand_test.c rerand_test_calls.c rerand_test_scan.c
SRCS+=	rerand_test_parts.c rerand_test_hz.S

CFLAGS+=	-I${.CURDIR:H:H:H:H}/sys

RERAND_MODULES=	${KMOD}

.include <bsd.kmod.mk>
