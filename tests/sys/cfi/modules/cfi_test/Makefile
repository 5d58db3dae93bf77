# SPDX-License-Identifier: BSD-2-Clause

KMOD=		cfi_test
SRCS=		calls.c interface.c mappings.c returns.c
CFLAGS+=	-I${.CURDIR:H:H:H:H:H}/sys

# The tests find the stray targets with kldsym(2).
EXPORT_SYMS=	YES

RERAND_PINNED.${KMOD}=	its tests overwrite their own return addresses

.include <bsd.kmod.mk>
