# SPDX-License-Identifier: BSD-2-Clause
#
# The tests load the module in module/, which belongs to one kernel and so is
# built and installed with it; see docs/kruiser.md.

TESTSDIR=	${TESTSBASE}/sys/kruiser

ATF_TESTS_C=	array_test churn_test overflow_test
TEST_METADATA+=	is_exclusive="true" required_user="root"
TEST_METADATA.churn_test+=	timeout="7200"

.for test in ${ATF_TESTS_C}
SRCS.${test}=	${test}.c support.c
.endfor

WARNS?=		6

.include <bsd.test.mk>
