# SPDX-License-Identifier: BSD-2-Clause
#
# The tests load the module under module/, which belongs to one kernel and so is
# built and installed with it; see docs/kaiser.md.

TESTSDIR=	${TESTSBASE}/sys/kaiser

ATF_TESTS_C=	abi_test entry_test tables_test tlb_test
LIBADD.tlb_test=	pthread
ATF_TESTS_SH=	kaiseraudit_test probe_test
TEST_METADATA+=	is_exclusive="true" required_user="root"

PROGS=		probe workload
BINDIR=		${TESTSDIR}

.PATH: ${.CURDIR:H:H:H}/usr.sbin/kaiseraudit
.for test in ${ATF_TESTS_C}
SRCS.${test}=	${test}.c pages.c support.c
.endfor

CFLAGS+=	-I${.CURDIR:H:H:H}/sys -I${.CURDIR:H:H:H}/usr.sbin/kaiseraudit
WARNS?=		6

.include <bsd.test.mk>
