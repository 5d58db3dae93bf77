# SPDX-License-Identifier: BSD-2-Clause

KMOD=	kaiser_test
SRCS=	kaiser_test.c

CFLAGS+=	-I${.CURDIR:H:H:H:H}/sys

.include <bsd.kmod.mk>
