# SPDX-License-Identifier: BSD-2-Clause

.PATH:	${.CURDIR:H}

KMOD=	null_${.CURDIR:T}
SRCS=	null.c

RERAND_MODULES=	${KMOD}
RERAND_EXCLUDE=	null_pinned
RERAND_WRAPPERS_ONLY=	null_wrappers

.include <bsd.kmod.mk>
