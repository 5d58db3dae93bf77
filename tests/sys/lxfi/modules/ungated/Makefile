# SPDX-License-Identifier: BSD-2-Clause
#
# The importer, calling the function that has no gate.

.PATH:	${.CURDIR:H}/importer

KMOD=	lxfi_ungated
SRCS=	importer.c

CFLAGS+=	-DIMPORTED=exporter_undeclared

.include <bsd.kmod.mk>
