# SPDX-License-Identifier: BSD-2-Clause

PROG=	kaiseraudit
SRCS=	kaiseraudit.c pages.c
LIBRARIES=	xo

.include <bsd.prog.mk>
