# SPDX-License-Identifier: BSD-2-Clause
#
# Puts cfi-tables in place of the compiler and the linker, if the kernel in
# KERNBUILDDIR, or else the current directory, has any of our protections.
# Makefile.inc1 and local.kmod.mk read this; KMOD may not be set yet.

ADELIE_SYS:=	${.PARSEDIR:tA:H}

# An install has us in PREFIX/share/adelie; a checkout has the tool in build/.
.if ${ADELIE_SYS:M*/share/adelie/sys} != ""
CFI_TABLES?=	${ADELIE_SYS:H:H:H}/bin/cfi-tables
.else
CFI_TABLES?=	${ADELIE_SYS:H}/build/bin/cfi-tables
.endif

# Modules that are built so that kldrerand(8) can move them, or "all".
RERAND_MODULES?=	all
RERAND_EXCLUDE?=
# Of those, the ones that do without random stacks and encrypted returns.
RERAND_WRAPPERS_ONLY?=

# Modules that cannot even be position-independent, and load beside the kernel.
RERAND_NEAR?=

# These never move.  The module records why, and kldrerand(8) says so.
RERAND_PINNED.vmm=	the processor holds its stack and exit address while a guest runs
.for module in hpt27xx hptmv hptnr hptrr
RERAND_PINNED.${module}=	most of its code is a binary from the vendor
.endfor

_RERAND_UNLISTED=	${"${RERAND_MODULES:Mall}${RERAND_MODULES:M${KMOD}}" == "":?it is not in RERAND_MODULES:}
_RERAND_EXCLUDED=	${"${RERAND_EXCLUDE:M${KMOD}}" != "":?it is in RERAND_EXCLUDE:${_RERAND_UNLISTED}}
_RERAND_REASON=		${RERAND_PINNED.${KMOD}:U${_RERAND_EXCLUDED}}
_RERAND_MODE=		${"${_RERAND_REASON}" == "":?--movable:--pinned}

_ADELIE_BUILDDIR:=	${KERNBUILDDIR:U${.CURDIR}}
.if exists(${_ADELIE_BUILDDIR}/opt_global.h) && \
    (defined(KERNBUILDDIR) || exists(${.CURDIR}/config.c))
_ADELIE_OPTIONS!=	awk '{ print $$2 }' ${_ADELIE_BUILDDIR}/opt_global.h
.endif
.for option needed in CFI_RETURNS CFI_TABLES \
    CFI_RETURNS_JUMP CFI_RETURNS CFI_STATE CFI_TABLES CFI_INLINE CFI_TABLES \
    LXFI CFI_TABLES
.if !empty(_ADELIE_OPTIONS:M${option}) && empty(_ADELIE_OPTIONS:M${needed})
.error adelie: "options ${option}" needs "options ${needed}"
.endif
.endfor

# The options that bring the rules of their name: CFI_STATE, adelie-state.rules.
_ADELIE_RULED=	${CFI_TABLES CFI_STATE RERAND CFI_INLINE KAISER KRUISER LXFI:L:@name@${_ADELIE_OPTIONS:M${name}}@:M*}
# With these, the kernel loads only the modules that were built for it.
_ADELIE_BINDING=	${_ADELIE_OPTIONS:MCFI_TABLES}${_ADELIE_OPTIONS:MRERAND}

# Installing and cleaning need no compiler, and so no tool.
.if !empty(_ADELIE_RULED) && \
    (empty(.TARGETS) || !empty(.TARGETS:N*install*:N*clean*:Nobj))
.if !exists(${CFI_TABLES})
.error adelie: ${CFI_TABLES} is missing; run make in Adelie's directory, or set CFI_TABLES
.endif
_ADELIE_ID=	${_ADELIE_BUILDDIR}/adelie-id
.if !defined(_ADELIE_RULES)
_ADELIE_SOURCE!=	cd ${_ADELIE_BUILDDIR} && \
		cd "$$(sed -n '/^S=/ { s///p; q; }' Makefile)" && pwd
.include "${ADELIE_SYS}/conf/adelie.release.mk"
_ADELIE_RULES=	${_ADELIE_RELEASE_RULES} \
		${${_ADELIE_BINDING:C/.+/loader/} ${_ADELIE_RULED}:L:S/^CFI_//:tl:@name@${ADELIE_SYS}/conf/adelie-${name}.rules@}
.endif
_ADELIE_PLUGIN=	${CFI_TABLES:H:H}/lib/adelie/cfi-plugin.so
_ADELIE_TOOL_SUM=	cat ${CFI_TABLES} ${_ADELIE_PLUGIN} | sha256sum | cut -c 1-64

.if defined(KERNBUILDDIR)
_ADELIE_MODE=	--module
.if !empty(_ADELIE_OPTIONS:MRERAND)
_ADELIE_MODE+=	${"${RERAND_WRAPPERS_ONLY:M${KMOD}}" != "":?--wrappers-only:}
_ADELIE_MODE+=	${"${RERAND_NEAR:M${KMOD}}" == "":?${_RERAND_MODE}:}

# DTrace's modules and hwpmc each get a file of ours, for adelie-rerand.rules.
_RERAND_COMPANIONS=	${ADELIE_SYS}/security/rerand/companions
.PATH: ${_RERAND_COMPANIONS}
OBJS+=	${KMOD:@name@${exists(${_RERAND_COMPANIONS}/rerand_${name}.c):?rerand_${name}.o:}@}
.endif
.if !empty(_ADELIE_OPTIONS:MLXFI)
.include "${ADELIE_SYS}/conf/adelie.lxfi.mk"
.endif

# What limits mem(4) is linked with it, in the kernel or in its module.
.for option source in CFI_STATE cfi/cfi_mem.c KRUISER kruiser/kruiser_mem.c
.if !empty(_ADELIE_OPTIONS:M${option})
OBJS+=	${KMOD:Mmem:@name@${source:T:R}.o@}
${source:T:R}.o: .NOTMAIN ${ADELIE_SYS}/security/${source}
	${CC} ${CFLAGS} -I${ADELIE_SYS} -c ${ADELIE_SYS}/security/${source}
.endif
.endfor

.if !empty(_ADELIE_OPTIONS:MCFI_INLINE) && \
    exists(${ADELIE_SYS}/conf/adelie-inline-${.CURDIR:T}.rules)
.include "${ADELIE_SYS}/conf/adelie.inline.mk"
.endif
.else
_ADELIE_MODE=	--kernel
.endif
.if empty(_ADELIE_OPTIONS:MCFI_TABLES)
_ADELIE_MODE+=	--unguarded
.elif !empty(_ADELIE_OPTIONS:MCFI_RETURNS)
_ADELIE_MODE+=	--returns=${"${_ADELIE_OPTIONS:MCFI_RETURNS_JUMP}" != "":?jump:ret}
.endif
_ADELIE_MODE+=	${_ADELIE_RULES:S/^/--rules=/}

# These are read with nm(1), or run in user space or real mode.  They are not
# the kernel's text, and are built exactly as for GENERIC.
ADELIE_PLAIN+=	*genassym.o genoffset.o genoffset_test.o \
		force-dynamic-hack.pico acpi_wakecode.o \
		elf-vdso.so.o elf-vdso32.so.o \
		linux_locore.o linux_vdso_gtod.o linux_vdso.so.o \
		linux32_locore.o linux32_vdso_gtod.o linux32_vdso.so.o
_ADELIE_IS_PLAIN=	${ADELIE_PLAIN:@pattern@${.TARGET:U:T:M${pattern}}@}

_ADELIE_STOCK_CC:=	${CC}
_ADELIE_STOCK_LD:=	${LD}
_ADELIE_CC=	${CFI_TABLES} cc ${_ADELIE_MODE} ${_ADELIE_CFLAGS} \
		${_ADELIE_STOCK_CC:N${_ADELIE_STOCK_CC:[1]}}

# Outside a rule, LD is only asked for its version, and there may be no id yet.
_ADELIE_LD=	${CFI_TABLES} ld ${"${.TARGET:U}" == "":?--plain:${_ADELIE_LINK}}
_ADELIE_LINK=	${_ADELIE_MODE} \
		${_ADELIE_BINDING:@options@--kernel-id=${ADELIE_KERNEL_ID}@} \
		${_ADELIE_MODE:M--pinned:@flag@${flag}=${_RERAND_REASON:Q}@} \
		${_ADELIE_OPTIONS:MCFI_STATE:@option@--defsym=__cfi_state=1@} \
		${"${.TARGET}" == "${FULLKERNEL:U}":?${_ADELIE_SCRIPT}:}
_ADELIE_SCRIPT=	${_ADELIE_OPTIONS:MKAISER:@option@--script=${ADELIE_SYS}/conf/ldscript.kaiser@}
ADELIE_KERNEL_ID=	$$(cat ${_ADELIE_ID})

CC=	${"${_ADELIE_IS_PLAIN}" != "":?${_ADELIE_STOCK_CC}:${_ADELIE_CC}}
LD=	${"${_ADELIE_IS_PLAIN}" != "":?${_ADELIE_STOCK_LD}:${_ADELIE_LD}}

# ccache would expand CC early, and does not know what the tool reads.
MK_CCACHE_BUILD=	no
.endif
