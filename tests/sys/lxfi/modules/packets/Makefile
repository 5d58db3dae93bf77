# SPDX-License-Identifier: BSD-2-Clause

KMOD=	lxfi_packets
SRCS=	packets.c

LXFI_MODULES=	${KMOD}
LXFI_CONTRACTS=	${.CURDIR:H}/harness/harness.lxfi

.include <bsd.kmod.mk>
