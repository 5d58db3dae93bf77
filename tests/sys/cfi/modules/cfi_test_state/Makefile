# SPDX-License-Identifier: BSD-2-Clause

KMOD=		cfi_test_state
SRCS=		state.c landings.S
CFLAGS+=	-I${.CURDIR:H:H:H:H:H}/sys

RERAND_PINNED.${KMOD}=	its tests name the places where they resume

.include <bsd.kmod.mk>
