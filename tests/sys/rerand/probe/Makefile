# SPDX-License-Identifier: BSD-2-Clause

KMOD=	rerand_probe
SRCS=	rerand_probe.c

CFLAGS+=	-I${.CURDIR:H:H:H:H}/sys

RERAND_MODULES=	${KMOD}

.include <bsd.kmod.mk>
