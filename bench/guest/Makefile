# SPDX-License-Identifier: BSD-2-Clause
#
# What bench/kernel.py runs in a guest.

PROG=		syscalls
BINDIR=		/usr/libexec/adelie
MAN=
NO_SHARED=	yes
WARNS?=		6

.include <bsd.prog.mk>
