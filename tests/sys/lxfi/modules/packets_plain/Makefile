# SPDX-License-Identifier: BSD-2-Clause
#
# The same bugs, without isolation.

.PATH:	${.CURDIR:H}/packets

KMOD=	lxfi_packets_plain
SRCS=	packets.c

.include <bsd.kmod.mk>
