# SPDX-License-Identifier: BSD-2-Clause

PROG=	kaiseraudit
SRCS=	kaiseraudit.c pages.c
MAN=	kaiseraudit.8
BINDIR?=	/usr/sbin

CFLAGS+=	-I${.CURDIR:H:H}/sys
WARNS?=	6

# The source tree's makefiles insist on LIBADD, and installed ones ignore it.
.if defined(SRCTOP)
LIBADD=	xo
.else
LDADD+=	-lxo
.endif

.include <bsd.prog.mk>
