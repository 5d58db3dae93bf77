# SPDX-License-Identifier: BSD-2-Clause

KMOD=		kruiser_test
SRCS=		churn.c overflow.c scattered.c stray.c
CFLAGS+=	-I${.CURDIR:H:H:H:H}/sys

.include <bsd.kmod.mk>
