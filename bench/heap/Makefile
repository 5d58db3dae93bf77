# SPDX-License-Identifier: BSD-2-Clause

KMOD=		heap_bench
SRCS=		heap_bench.c

.include <bsd.kmod.mk>
