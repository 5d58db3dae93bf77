# SPDX-License-Identifier: BSD-2-Clause

KMOD=	lxfi_harness
SRCS=	harness.c cards.c

CFLAGS+=	-I${.CURDIR:H:H:H:H:H}/sys

.include <bsd.kmod.mk>
