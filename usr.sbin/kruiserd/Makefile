# SPDX-License-Identifier: BSD-2-Clause

PROG=	kruiserd
SRCS=	kruiserd.c bhyve.c command.c report.c scanner.c source.c
SRCS+=	cruise.c findings.c log.c search.c watch.c
LIBRARIES=	vmmapi

.include <bsd.prog.mk>
