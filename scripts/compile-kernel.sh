# SPDX-License-Identifier: BSD-2-Clause
#
# Compiles our kernel code with -Werror against FreeBSD's installed headers, with
# and without assertions, and the contracts of lxfi(5). It needs no FreeBSD
# source tree, and links nothing.

. scripts/common.sh

need_python lint
headers=$(python3 -c 'import ziglang; print(ziglang.__path__[0])')/lib/libc/include
modules=$(grep -rl --include Makefile bsd.kmod.mk tests/sys | xargs -n 1 dirname)

flags="-std=gnu17 --target=x86_64-unknown-freebsd15.0 -ffreestanding
    -mcmodel=kernel -mno-red-zone -mno-mmx -mno-sse -fno-strict-aliasing -fwrapv
    -D__FreeBSD_version=1500068 -D_KERNEL -DKLD_MODULE -DSMP -DRERAND
    -DCFI_TABLES -DCFI_RETURNS -DCFI_STATE -DKAISER -DKRUISER"
set -- $flags -nostdinc -Isys -Iscripts/include \
    -isystem "$headers/x86_64-freebsd-none" -isystem "$headers/generic-freebsd"

for debug in '' '-DINVARIANTS -DINVARIANT_SUPPORT'; do
	find sys $modules -name '*.[cS]' |
	    xargs -n 1 -P "$(nproc)" clang "$@" $debug -c -o /dev/null -O2 \
	    -Werror -Wall -Wcast-qual -Wmissing-prototypes -Wpointer-arith \
	    -Wstrict-prototypes -Wundef -Wno-pointer-sign
done

# Every contract is read. Those whose headers are installed are compiled too,
# which checks their prototypes and expressions.
api=$(find sys/security/lxfi/api -name '*.lxfi' | sort)
for file in sys/security/lxfi/modules/*.lxfi sys/conf/releases/*.lxfi; do
	cfi-tables contracts $api "$file" >/dev/null
done
for file in $api; do
	cfi-tables contracts $(echo "$api" | grep -vxF "$file") "$file" \
	    >"$BUILD/contracts.c"
	case $file in
	*/sys/bus.lxfi | */sys/vnode_if.lxfi)
		echo "$file is only read: a kernel build generates its prototypes"
		continue
	esac
	clang "$@" -DINVARIANTS -DINVARIANT_SUPPORT -DVIMAGE -DWITNESS \
	    -fsyntax-only -Wno-everything "$BUILD/contracts.c" \
	    2>"$BUILD/contracts.log" && continue
	missing=$(grep -o "'.*' file not found" "$BUILD/contracts.log") ||
	    die "$file does not compile: $(cat "$BUILD/contracts.log")"
	echo "$file is only read: $missing"
done
