# SPDX-License-Identifier: BSD-2-Clause
#
# Read by bsd.kmod.mk once make.conf includes adelie.modules.mk.  If the kernel
# in ADELIE_KERNEL has any of our options, what installkernel put beside it
# stands in for its build directory.  For any other kernel this does nothing.

.if defined(ADELIE_KERNEL) && !exists(${ADELIE_KERNEL}/.)
.error adelie: ADELIE_KERNEL is ${ADELIE_KERNEL}, which is not a directory
.endif

# During buildkernel, PORTS_MODULES are given the build directory itself.
_ADELIE_KERNEL:=	${ADELIE_KERNEL:U/boot/kernel:tA}
.if exists(${_ADELIE_KERNEL}/adelie/adelie-id)
_ADELIE_KERNEL:=	${_ADELIE_KERNEL}/adelie
.endif

.if defined(KERNBUILDDIR)
# Within buildkernel, src.conf has seen to this.
.if !defined(_ADELIE_ID)
.include "${.PARSEDIR}/adelie.compile.mk"
.endif
.elif ${MACHINE_ARCH} == "amd64" && exists(${_ADELIE_KERNEL}/adelie-id)
KERNBUILDDIR:=	${_ADELIE_KERNEL}
_ADELIE_RULES=	${KERNBUILDDIR}/adelie.rules
.include "${.PARSEDIR}/adelie.compile.mk"

CLEANFILES+=	adelie-*.stamp

.if defined(_ADELIE_ID)
# The id vouches for the tool, so no other tool may put it in a module.
.if ${_ADELIE_TOOL_SUM:sh} != ${cat ${KERNBUILDDIR}/adelie-tool:L:sh}
.error adelie: ${CFI_TABLES} did not build the kernel in ${ADELIE_KERNEL:U/boot/kernel}; rebuild that kernel, or set CFI_TABLES
.endif

# What was compiled for another kernel, or for none, must be compiled again.
_ADELIE_STAMP!=	echo adelie-$$(cat ${_ADELIE_ID}).stamp
${SRCS:N*.h:R:S/$/.o/} ${KMOD}.ko: .NOTMAIN ${_ADELIE_STAMP}
${_ADELIE_STAMP}: .NOTMAIN
	@rm -f adelie-*.stamp
	@touch ${.TARGET}
.endif
.endif
