# SPDX-License-Identifier: BSD-2-Clause

KMOD=	lxfi_importer
SRCS=	importer.c

.include <bsd.kmod.mk>
