# SPDX-License-Identifier: BSD-2-Clause
#
# The tests load the modules under modules/, which belong to one kernel and so
# are built and installed with it; see cfi_tables(4).

TESTSDIR=	${TESTSBASE}/sys/cfi

ATF_TESTS_C=	admit_test bpf_test cfi_test returns_test state_test
ATF_TESTS_SH=	kldcheck_test
TEST_METADATA+=	is_exclusive="true" required_user="root"

.for test in ${ATF_TESTS_C}
SRCS.${test}=	${test}.c support.c
.endfor

CFLAGS+=	-I${.CURDIR:H:H:H}/sys
WARNS?=		6

.include <bsd.test.mk>
