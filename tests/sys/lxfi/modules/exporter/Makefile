# SPDX-License-Identifier: BSD-2-Clause

KMOD=	lxfi_exporter
SRCS=	exporter.c

EXPORT_SYMS=	YES
LXFI_MODULES=	${KMOD}
LXFI_CONTRACTS=	${.CURDIR}/exporter.lxfi

.include <bsd.kmod.mk>
