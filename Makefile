# SPDX-License-Identifier: BSD-2-Clause
#
# For GNU make and BSD make alike. Each target installs the packages it lacks.

BUILD?=		build
PREFIX?=	/usr/local
DESTDIR?=

RUN=		BUILD='$(BUILD)' sh

.PHONY: all demo test bench install clean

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

clean:
	rm -rf '$(BUILD)'
