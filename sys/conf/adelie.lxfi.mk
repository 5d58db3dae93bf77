# SPDX-License-Identifier: BSD-2-Clause
#
# Read by adelie.compile.mk for a module of a kernel with "options LXFI".  KMOD
# and the module's own settings are not known yet.

# The modules to isolate, and more annotation files for them.
LXFI_MODULES?=
LXFI_CONTRACTS?=

_LXFI_DIR=	${ADELIE_SYS}/security/lxfi
_LXFI_API!=	find ${_LXFI_DIR}/api -name '*.lxfi' | sort
_LXFI_RELEASE!=	awk '$$1 == "version" { print $$2 }' ${_ADELIE_RULES}
_LXFI_API+=	${ADELIE_SYS}/conf/releases/${_LXFI_RELEASE}.lxfi
_LXFI_OWN=	${_LXFI_DIR}/modules/${KMOD}.lxfi
_LXFI_FILES=	${_LXFI_API} ${exists(${_LXFI_OWN}):?${_LXFI_OWN}:} ${LXFI_CONTRACTS}
_LXFI_WANTED=	${LXFI_MODULES:M${KMOD}}

_ADELIE_MODE+=	${_LXFI_WANTED:@name@${_LXFI_FILES:S/^/--isolate=/}@}

# Without KLD_TIED, locks and critical sections are calls, which have contracts.
_LXFI_CFLAGS=	-I${ADELIE_SYS} -Wp,-UKLD_TIED \
		${_LXFI_FILES:@file@-Xclang -fdepfile-entry=${file}@}
_ADELIE_CFLAGS+=	${_LXFI_WANTED:@name@${_LXFI_CFLAGS}@}
