# SPDX-License-Identifier: BSD-2-Clause

PROG=	kldcheck
SRCS=	kldcheck.c identity.c loader_conf.c
MAN=	kldcheck.8
BINDIR?=	/usr/sbin

CFLAGS+=	-I${.CURDIR:H:H}/sys
WARNS?=	6

# The source tree's makefiles insist on LIBADD, and installed ones ignore it.
.if defined(SRCTOP)
LIBADD=	elf
.else
LDADD+=	-lelf
.endif

.include <bsd.prog.mk>
