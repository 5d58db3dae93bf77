# SPDX-License-Identifier: BSD-2-Clause

KMOD=	rerand_near
SRCS=	rerand_near.c

RERAND_NEAR=	${KMOD}

.include <bsd.kmod.mk>
