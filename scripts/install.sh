# SPDX-License-Identifier: BSD-2-Clause
#
# make install: copies the tools, and what a kernel build reads, to
# $DESTDIR$PREFIX.

. scripts/common.sh

umask 022
root=$DESTDIR$PREFIX
mkdir -p "$root" 2>/dev/null && [ -w "$root" ] ||
    die "cannot write to $root; run as root, or set PREFIX"

# copy DIRECTORY DESTINATION NAME...
copy()
{
	from=$1 to=$2
	shift 2
	mkdir -p "$to"
	tar -cf "$BUILD/install.tar" -C "$from" --exclude __pycache__ "$@"
	tar -xof "$BUILD/install.tar" -C "$to"
	rm "$BUILD/install.tar"
}

cmake --install "$BUILD" --prefix "$PREFIX"

# A file left by an older version could be compiled into a kernel.
rm -rf "$root/share/adelie/sys" "$root/libexec/adelie/adelie_vm"
copy . "$root/share/adelie" LICENSE Makefile.inc1 sys
copy release "$root/libexec/adelie" adelie-vm adelie_vm
ln -sf ../libexec/adelie/adelie-vm "$root/bin/adelie-vm"

for page in $(find share/man tools usr.sbin -name '*.[1-9]'); do
	mkdir -p "$root/share/man/man${page##*.}"
	install -m 644 "$page" "$root/share/man/man${page##*.}"
done

[ "$(uname)" = FreeBSD ] || exit 0

# native DIRECTORY VARIABLE=VALUE...: builds and installs with FreeBSD's makefiles.
native()
{
	directory=$1
	shift
	for target in obj all install; do
		env MAKEFLAGS= MAKEOBJDIRPREFIX="$BUILD/obj" /usr/bin/make \
		    -C "$directory" DESTDIR="$DESTDIR" MK_DEBUG_FILES=no "$@" $target
	done
}

mkdir -p "$root/sbin" "$root/etc/rc.d"
native usr.sbin/kldrerand BINDIR="$PREFIX/sbin" MK_MAN=no
native usr.sbin/kldcheck BINDIR="$PREFIX/sbin" MK_MAN=no
native usr.sbin/kruiserd BINDIR="$PREFIX/sbin" MK_MAN=no
native usr.sbin/kaiseraudit BINDIR="$PREFIX/sbin" MK_MAN=no

# A system-wide install puts the guest tests beside FreeBSD's own.
case $PREFIX in
/usr | /usr/local) tests=/usr/tests ;;
*) tests=$PREFIX/tests ;;
esac
if [ -f /usr/include/atf-c.h ]; then
	for suite in tests/sys/*/; do
		mkdir -p "$DESTDIR$tests/${suite#tests/}"
		native "$suite" TESTSBASE="$tests"
	done
else
	echo "adelie: this system has no ATF, so the guest tests are left out"
fi
