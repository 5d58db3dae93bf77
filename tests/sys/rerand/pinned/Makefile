# SPDX-License-Identifier: BSD-2-Clause
#
# A module that is built not to move.

.PATH:	${.CURDIR:H:H}/cfi/modules/cfi_test_foreign

KMOD=	rerand_test_pinned
SRCS=	empty.c

RERAND_EXCLUDE=	${KMOD}

.include <bsd.kmod.mk>
