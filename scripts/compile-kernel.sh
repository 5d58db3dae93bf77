# SPDX-License-Identifier: BSD-2-Clause
#
# Compiles our kernel code with -Werror against FreeBSD's installed headers, with
# and without assertions. It needs no FreeBSD source tree, and links nothing.

. scripts/common.sh

need_python lint
headers=$(python3 -c 'import ziglang; print(ziglang.__path__[0])')/lib/libc/include
modules=$(grep -rl --include Makefile bsd.kmod.mk tests/sys | xargs -n 1 dirname)

for debug in '' '-DINVARIANTS -DINVARIANT_SUPPORT'; do
	find sys $modules -name '*.[cS]' |
	    xargs -n 1 -P "$(nproc)" clang -c -o /dev/null -O2 -std=gnu17 \
	    --target=x86_64-unknown-freebsd15.0 -ffreestanding -mcmodel=kernel \
	    -mno-red-zone -mno-mmx -mno-sse -fno-strict-aliasing -fwrapv \
	    -Werror -Wall -Wcast-qual -Wmissing-prototypes -Wpointer-arith \
	    -Wstrict-prototypes -Wundef -Wno-pointer-sign \
	    -nostdinc -Isys -Iscripts/include \
	    -isystem "$headers/x86_64-freebsd-none" \
	    -isystem "$headers/generic-freebsd" \
	    -D__FreeBSD_version=1500068 -D_KERNEL -DKLD_MODULE -DSMP -DRERAND \
	    -DCFI_TABLES -DCFI_RETURNS -DCFI_STATE -DKAISER -DKRUISER $debug
done
