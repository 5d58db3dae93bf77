# SPDX-License-Identifier: BSD-2-Clause

SUBDIR=	bugs harness plain

.include <bsd.subdir.mk>
