# SPDX-License-Identifier: BSD-2-Clause
#
# One driver, built three ways for bench/drivers.py.

SUBDIR=	full pinned wrappers

.include <bsd.subdir.mk>
