# SPDX-License-Identifier: BSD-2-Clause
#
# Finds the rules for the FreeBSD release whose sys directory is _ADELIE_SOURCE,
# or refuses it.  A release is supported if it has a file in releases/.

_ADELIE_RELEASE!=	awk -F'"' '/^REVISION=/ { print $$2 }' \
			    ${_ADELIE_SOURCE}/conf/newvers.sh
_ADELIE_RELEASE_RULES=	${ADELIE_SYS}/conf/releases/${_ADELIE_RELEASE}.rules

.if empty(_ADELIE_RELEASE)
.error adelie: ${_ADELIE_SOURCE}/conf/newvers.sh names no FreeBSD release
.elif !exists(${_ADELIE_RELEASE_RULES})
_ADELIE_RELEASES!=	echo ${ADELIE_SYS}/conf/releases/*.rules
.error adelie: ${_ADELIE_SOURCE} is FreeBSD ${_ADELIE_RELEASE}; use the source of a supported release: ${_ADELIE_RELEASES:T:R}
.endif
