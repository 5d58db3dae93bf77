# SPDX-License-Identifier: BSD-2-Clause
#
# A module built with cfi-tables, for another kernel.

.PATH:	${.CURDIR:H}/cfi_test_foreign

KMOD=	cfi_test_stranger
SRCS=	empty.c

ADELIE_KERNEL_ID=	another-kernel

.include <bsd.kmod.mk>
