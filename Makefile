# SPDX-License-Identifier: BSD-2-Clause
#
# For GNU make and BSD make alike. Each target installs the packages it lacks.

BUILD?=		build
PREFIX?=	/usr/local
DESTDIR?=
# For "make packages": an installed kernel to package too.
KERNELDIR?=

RUN=		BUILD='$(BUILD)' sh

.PHONY: all demo test bench install dist packages clean

all:
	@$(RUN) scripts/build.sh

demo: all
	@$(RUN) demo/run.sh

test: all
	@$(RUN) scripts/test.sh

bench: all
	@$(RUN) scripts/bench.sh

install: all
	@PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' $(RUN) scripts/install.sh

dist:
	@$(RUN) scripts/dist.sh

packages:
	@KERNELDIR='$(KERNELDIR)' $(RUN) scripts/packages.sh

clean:
	rm -rf '$(BUILD)'
