# SPDX-License-Identifier: BSD-2-Clause
#
# What bench/kernel.py and bench/moves.py run in a guest.

PROGS=		moves syscalls
BINDIR=		/usr/libexec/adelie
MAN=
NO_SHARED=	yes
CFLAGS+=	-I${.CURDIR:H:H}/sys
WARNS?=		6

.include <bsd.progs.mk>
