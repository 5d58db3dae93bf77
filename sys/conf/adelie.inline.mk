# SPDX-License-Identifier: BSD-2-Clause
#
# For "options CFI_INLINE".  Each configured source that an "inline" rule names
# is compiled with the offers of those that lend functions.  An offer is
# bitcode, and is named like an object so that it is cleaned like one.

# Prints the file of each rule that has at least this many words.
_ADELIE_INLINE_FILES=	awk 'FILENAME !~ /Makefile$$/ { \
			    if ($$1 == "inline" && NF >= words) named["$$S/" $$2]; \
			    next } \
			    /^[^ \t]*\.o:/ && $$2 in named { print substr($$2, 4) }'
_ADELIE_BORROWERS!=	${_ADELIE_INLINE_FILES} words=2 ${_ADELIE_RULES} ${.CURDIR}/Makefile
_ADELIE_LENDERS!=	${_ADELIE_INLINE_FILES} words=3 ${_ADELIE_RULES} ${.CURDIR}/Makefile
_ADELIE_OFFERS=		${_ADELIE_LENDERS:T:R:S/$/.offer.o/}

.for source in ${_ADELIE_BORROWERS}
${source:T:R}.o: .NOTMAIN ${_ADELIE_OFFERS}
CFLAGS.${source:T}+=	${_ADELIE_OFFERS:S/^/--borrow=/}
.endfor

.for source in ${_ADELIE_LENDERS}
${source:T:R}.offer.o: .NOTMAIN $${S}/${source}
	${CC} --offer -c ${CFLAGS} ${WERROR} -MD -MP -MF .depend.${.TARGET} \
	    $S/${source} -o ${.TARGET}
.if exists(${.CURDIR}/.depend.${source:T:R}.offer.o)
.dinclude "${.CURDIR}/.depend.${source:T:R}.offer.o"
.else
# After cleandepend its headers are unknown, so it is made again.
${source:T:R}.offer.o: .NOTMAIN adelie-identify
.endif
.endfor
