# SPDX-License-Identifier: BSD-2-Clause

KMOD=	cfi_test_peer
SRCS=	peer.c

.include <bsd.kmod.mk>
