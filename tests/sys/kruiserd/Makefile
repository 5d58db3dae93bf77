# SPDX-License-Identifier: BSD-2-Clause
#
# kruiserd as FreeBSD runs it.  Any kernel will do: a program plays the guest.

TOP=		${.CURDIR:H:H:H}
.PATH:		${TOP}/tests/kruiserd ${TOP}/usr.sbin/kruiserd

TESTSDIR=	${TESTSBASE}/sys/kruiserd

ATF_TESTS_SH=	kruiserd_test

PROGS=		kruiserd_mock_vmm puppet
BINDIR=		${TESTSDIR}

DAEMON_SRCS!=	cd ${TOP}/usr.sbin/kruiserd && echo *.c
SRCS.kruiserd_mock_vmm=	mock_vmm.c ${DAEMON_SRCS}
.if defined(SRCTOP)
LIBADD.kruiserd_mock_vmm=	vmmapi
.else
LDADD.kruiserd_mock_vmm=	-lvmmapi
.endif

CFLAGS+=	-I${TOP}/sys -I${TOP}/usr.sbin/kruiserd
WARNS?=		6

.include <bsd.test.mk>
