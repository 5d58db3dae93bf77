#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
#
# usage: isolated.sh BUILDDIR all|some LIST MODULE...
#
# After a kernel's modules have been built, all or only some, fails if one that
# LIST names would not be isolated when its code runs.  LIST is LXFI_MODULES or
# LXFI_DEFAULTS.

set -eu

builddir=$1
built=$2
list=$3
shift 3

# The defaults come from ADELIE, which its user does not edit.
remedy=
if [ "$list" = LXFI_DEFAULTS ]; then
	remedy=", or empty the list with 'nomakeoptions $list'"
fi

status=0
refuse()
{
	echo "adelie: $list has $module, $*$remedy" >&2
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
