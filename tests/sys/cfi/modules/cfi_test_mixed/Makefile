# SPDX-License-Identifier: BSD-2-Clause
#
# The same sources as cfi_test_binary, with only vendor.o built plainly.

.PATH:	${.CURDIR:H}/cfi_test_binary

KMOD=	cfi_test_mixed
SRCS=	vendor.c glue.c

ADELIE_PLAIN+=	vendor.o
EXPORT_SYMS=	YES

.include <bsd.kmod.mk>
