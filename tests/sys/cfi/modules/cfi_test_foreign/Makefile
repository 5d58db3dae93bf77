# SPDX-License-Identifier: BSD-2-Clause
#
# A module built with FreeBSD's own compiler and linker.

KMOD=	cfi_test_foreign
SRCS=	empty.c

ADELIE_PLAIN+=	*

.include <bsd.kmod.mk>
