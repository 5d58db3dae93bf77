# SPDX-License-Identifier: BSD-2-Clause
#
# bsd.prog.mk reads this for each utility, which has named its LIBRARIES.

MAN=	${PROG}.8
BINDIR?=	/usr/sbin

.if exists(${.CURDIR}/${PROG}.rc)
FILES=	${PROG}.rc
FILESNAME=	${PROG}
FILESDIR=	${BINDIR:H:S,^/usr$,,}/etc/rc.d
FILESMODE=	555
.endif

CFLAGS+=	-I${.CURDIR:H:H}/sys
WARNS?=	6

# The source tree's makefiles insist on LIBADD, and installed ones warn of it.
.if defined(SRCTOP)
LIBADD=	${LIBRARIES}
.else
LDADD+=	${LIBRARIES:S/^/-l/}
.endif
