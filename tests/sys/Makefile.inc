# SPDX-License-Identifier: BSD-2-Clause
#
# bsd.test.mk reads this for each suite.  Only the source tree's makefiles know
# the name of ATF's library, and the installed ones need it too.

.if !defined(SRCTOP)
LDADD_atf_c=	-lprivateatf-c
.endif
