# SPDX-License-Identifier: BSD-2-Clause

PROG=	kldrerand
SRCS=	kldrerand.c dump.c symbols.c
MAN=	kldrerand.8
BINDIR?=	/usr/sbin

FILES=	kldrerand.rc
FILESNAME=	kldrerand
FILESDIR=	${BINDIR:H:S,^/usr$,,}/etc/rc.d
FILESMODE=	555

CFLAGS+=	-I${.CURDIR:H:H}/sys
WARNS?=	6

# The source tree's makefiles insist on LIBADD, and installed ones ignore it.
.if defined(SRCTOP)
LIBADD=	kvm xo
.else
LDADD+=	-lkvm -lxo
.endif

.include <bsd.prog.mk>
