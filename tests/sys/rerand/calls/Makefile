# SPDX-License-Identifier: BSD-2-Clause

KMOD=	rerand_calls
SRCS=	rerand_calls.c

RERAND_MODULES=	${KMOD}
CFLAGS+=	-I${.CURDIR:H:H:H:H}/sys

.include <bsd.kmod.mk>
