#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
#
# usage: package.sh utils DESTDIR OUTPUT-DIRECTORY
#        package.sh kernel KERNEL-DIRECTORY OUTPUT-DIRECTORY
#
# Has pkg-create(8) make a package of files that are already built and
# installed.  packages/ has what the manifests say beside their versions.

set -eu
umask 022

die()
{
	echo "adelie: $*" >&2
	exit 1
}

[ $# -eq 3 ] || die "usage: package.sh utils|kernel DIRECTORY OUTPUT-DIRECTORY"
kind=$1 from=$2 output=$3
release=$(dirname "$0")
version=$(cat "$release/../VERSION")
command -v pkg >/dev/null || die "pkg is not installed, and makes the packages"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

case $kind in
utils)
	prefix=/usr/local root=$from
	[ -f "$root$prefix/sbin/kldcheck" ] ||
	    die "$from: no ${prefix#/}/sbin/kldcheck; install the utilities there"
	;;
kernel)
	prefix=/boot root=$scratch/root
	[ -f "$from/kernel" ] && [ -f "$from/adelie/adelie-id" ] ||
	    die "$from: not where installkernel put a kernel with Adelie's options"

	# 15.0-RELEASE-p3-ADELIE-... gives 15.0p3, so that either update is newer.
	freebsd=$(sed -nE 's/^([0-9]+\.[0-9]+)-[A-Z0-9]+(-p([0-9]+))?-.*/\1p\3/p' \
	    "$from/adelie/adelie-id" | sed 's/p$/p0/')
	[ -n "$freebsd" ] ||
	    die "$from/adelie/adelie-id: damaged; install the kernel again"
	version=$version.$freebsd
	echo "abi = \"FreeBSD:${freebsd%%.*}:amd64\"" >"$scratch/+MANIFEST"
	mkdir -p "$root$prefix"
	cp -RPp "$from/." "$root$prefix/adelie"
	;;
*)
	die "'$kind' is neither utils nor kernel"
	;;
esac

cat - "$release/packages/common.ucl" "$release/packages/$kind.ucl" \
    >>"$scratch/+MANIFEST" <<EOF
version = "$version"
prefix = "$prefix"
EOF
(cd "$root$prefix" && find . ! -type d) | sed 's,^\./,,' | sort >"$scratch/plist"
mkdir -p "$output"
pkg create -m "$scratch" -p "$scratch/plist" -r "$root" -o "$output"
echo "$output/adelie-$kind-$version.pkg"
