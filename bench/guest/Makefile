# SPDX-License-Identifier: BSD-2-Clause
#
# What the scripts in bench run in a guest.

PROGS=		burst io meter moves shop syscalls udp web
BINDIR=		/usr/libexec/adelie
MAN=
NO_SHARED=	yes
CFLAGS+=	-I${.CURDIR:H:H}/sys
WARNS?=		6

# The source tree's makefiles insist on LIBADD, and installed ones ignore it.
.if defined(SRCTOP)
LIBADD.shop=	sqlite3 m
.else
LDADD.shop=	-lprivatesqlite3 -lpthread -lm
.endif

.include <bsd.progs.mk>
