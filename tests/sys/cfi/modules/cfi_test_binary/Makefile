# SPDX-License-Identifier: BSD-2-Clause
#
# Built with FreeBSD's own compiler and linker, to be admitted.

KMOD=	cfi_test_binary
SRCS=	vendor.c glue.c

ADELIE_PLAIN+=	*
EXPORT_SYMS=	YES

.include <bsd.kmod.mk>
