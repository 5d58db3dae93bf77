# SPDX-License-Identifier: BSD-2-Clause

PROG=	kldcheck
SRCS=	kldcheck.c identity.c loader_conf.c
LIBRARIES=	elf

.include <bsd.prog.mk>
