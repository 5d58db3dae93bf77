# SPDX-License-Identifier: BSD-2-Clause
#
# The tests load the modules under module/ and probe/, which belong to one kernel
# and so are built and installed with it; see rerand(9).

TESTSDIR=	${TESTSBASE}/sys/rerand

ATF_TESTS_C=	calls_test mapping_test mover_test space_test
LIBADD.calls_test=	pthread
ATF_TESTS_SH=	drivers_test if_em_test kldrerand_test leaks_test \
		parts_test securelevel_test tools_test

PROGS=		ask find_leaks fuse_server make_ext2
BINDIR=		${TESTSDIR}

# Every test changes which modules are loaded, or moving.
TEST_METADATA+=	is_exclusive="true" required_user="root"

PACKAGE=	tests
${PACKAGE}FILES+=	common.subr

LIBADD.space_test=	m

CFLAGS+=	-I${.CURDIR:H:H:H}/sys
WARNS?=	6

.include <bsd.test.mk>
