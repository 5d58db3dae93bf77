# SPDX-License-Identifier: BSD-2-Clause
#
# usage: config.sh ARGUMENT...
#
# Runs FreeBSD 14's config(8), which finds lists of options and files only by
# their paths from sys/MACHINE/conf.  Start this there.  It moves to a copy of
# that place, made of links, in which our lists are found too.

set -eu

ours=$(cd "${0%/*}" && pwd)
sysdir=$(cd ../.. && pwd)
here=$(basename "${PWD%/*}")/conf
links=$(mktemp -d)
trap 'rm -rf "$links"' EXIT

ln -s "$sysdir"/* "$links"
for dir in conf "${here%/conf}" "$here"; do
	rm "$links/$dir"
	mkdir "$links/$dir"
	ln -s "$sysdir/$dir"/* "$links/$dir"
done

cd "$links/$here"
rm ../../conf/options
cat "$sysdir/conf/options" "$ours/options.adelie" >../../conf/options
ln -sf "$ours"/files.* .
ln -sf /dev/null adelie-options
config -s "$sysdir" "$@"
