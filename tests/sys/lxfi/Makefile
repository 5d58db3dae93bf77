# SPDX-License-Identifier: BSD-2-Clause
#
# The tests load the modules under modules/, which belong to one kernel and so
# are built and installed with it; see docs/lxfi.md.

TESTSDIR=	${TESTSBASE}/sys/lxfi

ATF_TESTS_SH=	bugs_test export_test fs_test modules_test nic_test sound_test
TEST_METADATA+=	is_exclusive=true required_user=root

PROGS=		by_handle filter map_write old_mount stream
BINDIR=		${TESTSDIR}
WARNS?=		6

PACKAGE=	tests
${PACKAGE}FILES+=	common.subr

.include <bsd.test.mk>
