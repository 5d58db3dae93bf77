# SPDX-License-Identifier: BSD-2-Clause
#
# For "options CFI_INLINE", in the build directory of a kernel, or of a module
# that has rules of its own.  Each source that an "inline" rule names is compiled
# with the offers of those that lend functions.  An offer is bitcode, and is
# named like an object so that it is cleaned like one.

# Prints the file of each rule that has at least this many words.  There are no
# rules when make only installs or cleans.
_ADELIE_NAMED=	awk '$$1 == "inline" && NF >= words { print $$2 }'

.if defined(KERNBUILDDIR)
_ADELIE_INLINE_RULES=	${ADELIE_SYS}/conf/adelie-inline-${.CURDIR:T}.rules
_ADELIE_MODE+=		--rules=${_ADELIE_INLINE_RULES}
_ADELIE_PRESENT=	while read file; do \
			    [ ! -f ${.CURDIR:H:H}/$$file ] || echo $$file; done
.else
_ADELIE_INLINE_RULES=	${_ADELIE_RULES}
_ADELIE_PRESENT=	awk 'FILENAME !~ /Makefile$$/ { named[$$1]; next } \
			    /^[^ \t]*\.o:/ && sub(/^[^\/]*\//, "", $$2) && \
			    $$2 in named { print $$2 }' - ${.CURDIR}/Makefile
.endif
_ADELIE_BORROWERS!=	${_ADELIE_NAMED} words=2 ${_ADELIE_INLINE_RULES} </dev/null | sort -u | ${_ADELIE_PRESENT}
_ADELIE_LENDERS!=	${_ADELIE_NAMED} words=3 ${_ADELIE_INLINE_RULES} </dev/null | sort -u | ${_ADELIE_PRESENT}
_ADELIE_OFFERS:=	${_ADELIE_LENDERS:T:R:S/$/.offer.o/}
_ADELIE_BORROWING:=	${_ADELIE_BORROWERS:T:R:S/$/.o/}
_ADELIE_CFLAGS+=	${_ADELIE_BORROWING:M${.TARGET:U:T}:@object@${_ADELIE_OFFERS:S/^/--borrow=/}@}

.if defined(KERNBUILDDIR)
CLEANFILES+=	${_ADELIE_OFFERS}
.endif

.for object in ${_ADELIE_BORROWING}
${object}: .NOTMAIN ${_ADELIE_OFFERS}
.endfor

.for source in ${_ADELIE_LENDERS}
# An offer must know its source by the same path as the object does.
.if defined(KERNBUILDDIR)
${source:T:R}.offer.o: .NOTMAIN ${source:T}
.elif exists(${ADELIE_SYS}/${source})
${source:T:R}.offer.o: .NOTMAIN ${ADELIE_SYS}/${source}
.else
${source:T:R}.offer.o: .NOTMAIN $${S}/${source}
.endif
	${CC} --offer -c ${CFLAGS} ${CFLAGS.${source:T}} -I${ADELIE_SYS} ${WERROR} \
	    -MD -MP -MF .depend.${.TARGET} ${.ALLSRC:M*/${source}:[1]} -o ${.TARGET}
.if exists(${.OBJDIR}/.depend.${source:T:R}.offer.o)
.dinclude "${.OBJDIR}/.depend.${source:T:R}.offer.o"
.else
# After cleandepend its headers are unknown, so it is made again.
${source:T:R}.offer.o: .NOTMAIN adelie-offer-again
.endif
.endfor
adelie-offer-again: .NOTMAIN .PHONY
