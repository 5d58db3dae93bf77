#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
#
# usage: kernel-id.sh SYSDIR IDENT FILE SETTINGS TOOL-FILE...
#
# Name a kernel build, in FILE in its build directory.  The kernel and its
# modules are linked with this name, and the loader refuses a module with
# another.  It comes from the inputs, so no module waits for the kernel's link.
#
# make(1) does not know that objects depend on cfi-tables, its rules and its
# settings, so they are removed here when those have changed.

set -eu

sysdir=$1
ident=$2
file=$3
settings=$4
builddir=${file%/*}
shift 4

version=$(awk -F'"' '/^REVISION=/ { r = $2 } /^BRANCH=/ { b = $2 }
    END { print r "-" b }' "$sysdir/conf/newvers.sh")

tools=$({ echo "$settings"; cat "$@"; } | sha256sum)
if [ -f "$file.tools" ] && [ "$(cat "$file.tools")" != "$tools" ]; then
	find "$builddir" -type f \( -name '*.o' -o -name '*.fwo' \) -exec rm {} +
fi
echo "$tools" >"$file.tools"

sum=$(cat "$file.tools" "$sysdir/sys/param.h" "$builddir"/opt_*.h |
    LC_ALL=C sort | sha256sum)
id=$version-$ident-${sum%% *}
if [ -f "$file" ] && [ "$(cat "$file")" = "$id" ]; then
	exit 0
fi

# make(1) would keep a binary whose own sources have not changed.
find "$builddir" -type f \( -name '*.ko' -o -name '*.ko.full' \
    -o -name vers.o \) -exec rm {} +
echo "$id" >"$file"
