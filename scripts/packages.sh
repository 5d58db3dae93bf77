# SPDX-License-Identifier: BSD-2-Clause
#
# make packages: FreeBSD packages of the utilities, and of the kernel in
# $KERNELDIR if that is set, in $BUILD/packages.

. scripts/common.sh

[ "$(uname)" = FreeBSD ] ||
    die "the utilities build only on FreeBSD; see docs/install.md for a cross build"

DESTDIR=$BUILD/utils PREFIX=/usr/local
rm -rf "$DESTDIR"
. scripts/install.subr

install_utilities
install_pages usr.sbin share/man/man4 share/man/man7
sh release/package.sh utils "$DESTDIR" "$BUILD/packages"
[ -z "$KERNELDIR" ] || sh release/package.sh kernel "$KERNELDIR" "$BUILD/packages"
