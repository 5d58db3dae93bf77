# SPDX-License-Identifier: BSD-2-Clause
#
# What the scripts in bench run in a guest.

PROGS=		burst busy io moves syscalls web
BINDIR=		/usr/libexec/adelie
MAN=
NO_SHARED=	yes
CFLAGS+=	-I${.CURDIR:H:H}/sys
WARNS?=		6

.include <bsd.progs.mk>
