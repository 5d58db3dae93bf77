# SPDX-License-Identifier: BSD-2-Clause

KMOD=	cfi_test_caller
SRCS=	caller.c

.include <bsd.kmod.mk>
