# SPDX-License-Identifier: BSD-2-Clause

SUBDIR=	bugs exporter harness importer packets packets_plain plain ungated

.include <bsd.subdir.mk>
