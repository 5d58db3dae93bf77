# SPDX-License-Identifier: BSD-2-Clause

SUBDIR=	bugs harness packets packets_plain plain

.include <bsd.subdir.mk>
