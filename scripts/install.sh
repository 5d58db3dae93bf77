# SPDX-License-Identifier: BSD-2-Clause
#
# make install: copies the tools, and what a kernel build reads, to
# $DESTDIR$PREFIX.

. scripts/common.sh
. scripts/install.subr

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
copy . "$root/share/adelie" LICENSE Makefile.inc1 VERSION sys
copy release "$root/libexec/adelie" adelie-vm adelie_vm
ln -sf ../libexec/adelie/adelie-vm "$root/bin/adelie-vm"

copy docs "$root/share/doc/adelie/docs" .
copy . "$root/share/doc/adelie" LICENSE README.md UPDATING
install_pages share/man tools usr.sbin

[ "$(uname)" = FreeBSD ] || exit 0

install_utilities

# A system-wide install puts the guest tests beside FreeBSD's own.
case $PREFIX in
/usr | /usr/local) : "${TESTSBASE:=/usr/tests}" ;;
*) : "${TESTSBASE:=$PREFIX/tests}" ;;
esac
if [ -f /usr/include/atf-c.h ] && [ -f /usr/share/mk/atf.test.mk ]; then
	for suite in tests/sys/*/; do
		mkdir -p "$DESTDIR$TESTSBASE/${suite#tests/}"
		native "$suite" TESTSBASE="$TESTSBASE"
	done
else
	echo "adelie: this system has no ATF, so the guest tests are left out"
fi
