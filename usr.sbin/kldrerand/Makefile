# SPDX-License-Identifier: BSD-2-Clause

PROG=	kldrerand
SRCS=	kldrerand.c dump.c symbols.c
LIBRARIES=	kvm xo

.include <bsd.prog.mk>
