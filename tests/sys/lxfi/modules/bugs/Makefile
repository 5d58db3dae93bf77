# SPDX-License-Identifier: BSD-2-Clause

KMOD=	lxfi_bugs
SRCS=	bugs.c

LXFI_MODULES=	${KMOD}
LXFI_CONTRACTS=	${.CURDIR:H}/harness/harness.lxfi

.include <bsd.kmod.mk>
