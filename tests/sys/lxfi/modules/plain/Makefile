# SPDX-License-Identifier: BSD-2-Clause
#
# The same bugs, without isolation.

.PATH:	${.CURDIR:H}/bugs

KMOD=	lxfi_plain
SRCS=	bugs.c

.include <bsd.kmod.mk>
