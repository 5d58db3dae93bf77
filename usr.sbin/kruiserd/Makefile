# SPDX-License-Identifier: BSD-2-Clause

PROG=	kruiserd
SRCS=	kruiserd.c bhyve.c command.c report.c scanner.c source.c
SRCS+=	cruise.c findings.c log.c search.c watch.c
MAN=	kruiserd.8
BINDIR?=	/usr/sbin

FILES=	kruiserd.rc
FILESNAME=	kruiserd
FILESDIR=	${BINDIR:H:S,^/usr$,,}/etc/rc.d
FILESMODE=	555

CFLAGS+=	-I${.CURDIR:H:H}/sys
WARNS?=	6

# The source tree's makefiles insist on LIBADD, and installed ones ignore it.
.if defined(SRCTOP)
LIBADD=	vmmapi
.else
LDADD+=	-lvmmapi
.endif

.include <bsd.prog.mk>
