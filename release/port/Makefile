# SPDX-License-Identifier: BSD-2-Clause
#
# Put the archive from "make dist" in DISTDIR, and run "make makesum" first.

PORTNAME=	adelie
DISTVERSION=	0.1.0
CATEGORIES=	security devel

MAINTAINER=	ports@FreeBSD.org
COMMENT=	Tools and sources that build a hardened FreeBSD kernel

LICENSE=	BSD2CLAUSE
LICENSE_FILE=	${WRKSRC}/LICENSE

ONLY_FOR_ARCHS=	amd64

# Adelie's build installs any package that it lacks, so all are listed.
BUILD_DEPENDS=	cmake:devel/cmake-core \
		ninja:devel/ninja \
		python3:lang/python3
RUN_DEPENDS=	mcopy:filesystems/mtools \
		python3:lang/python3

USES=		llvm:19,build,run,noexport

MAKE_ARGS=	TESTSBASE=${PREFIX}/tests

CONFLICTS_INSTALL=	adelie-utils

# Every kernel source is installed, so a fixed list would change with each one.
post-install:
	${STRIP_CMD} ${STAGEDIR}${PREFIX}/bin/cfi-tables \
		${STAGEDIR}${PREFIX}/lib/adelie/cfi-plugin.so
	cd ${STAGEDIR}${PREFIX} && ${FIND} -s * ! -type d | \
		${SED} 's,^share/man/.*,&.gz,' >>${TMPPLIST}

.include <bsd.port.mk>
