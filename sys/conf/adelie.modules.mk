# SPDX-License-Identifier: BSD-2-Clause
#
# For make.conf: builds modules outside the source tree for an ADELIE kernel.
#
# Every make(1) reads make.conf, before it knows what it is building.  So the
# work is left to local.kmod.mk, which only bsd.kmod.mk looks for.

.SYSPATH: ${.PARSEDIR:tA}

# A port runs its module's make in an empty environment, but for these.
.if defined(ADELIE_KERNEL)
WRK_ENV+=	ADELIE_KERNEL=${ADELIE_KERNEL:Q}
.endif
