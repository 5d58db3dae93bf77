# SPDX-License-Identifier: BSD-2-Clause

KMOD=	cfi_test_moving
SRCS=	moving.c

RERAND_MODULES=	${KMOD}

.include <bsd.kmod.mk>
