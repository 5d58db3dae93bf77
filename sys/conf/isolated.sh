#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
#
# usage: isolated.sh BUILDDIR all|some MODULE...
#
# After a kernel's modules have been built, all or only some, fails if one that
# is named in LXFI_MODULES would not be isolated when its code runs.

set -eu

builddir=$1
built=$2
shift 2

status=0
refuse()
{
	echo "adelie: LXFI_MODULES has $module, $*" >&2
	status=1
}

# The kernel's makefile has a line "foo.o: $S/dev/foo/foo.c" for each source.
compiled_in()
{
	for object in "$1"/*.o; do
		case ${object##*/} in
		genoffset.o | *_if.o) ;; # generated
		*) grep -q "^${object##*/}:" "$builddir/Makefile" || return ;;
		esac
	done
}

for module; do
	file=$(find "$builddir" -type f -name "$module.ko" | head -n 1)
	if [ -z "$file" ]; then
		[ "$built" = some ] ||
		    refuse "but no $module.ko was built; use the name of that file"
	elif compiled_in "${file%/*}"; then
		refuse "which is compiled into this kernel; take it out with" \
		    "'nodevice' or 'nooptions'"
	fi
done
exit $status
