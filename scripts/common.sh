# SPDX-License-Identifier: BSD-2-Clause
#
# Sourced by the other scripts, from the root of the repository: where the
# build goes, and how to get what it needs.

set -eu

mkdir -p "${BUILD:=build}"
BUILD=$(cd "$BUILD" && pwd)
export BUILD

case $(uname) in
FreeBSD) LLVM=/usr/local/llvm19 ;;
*) LLVM=/usr/lib/llvm-19 ;;
esac
PATH=$BUILD/bin:$BUILD/venv/bin:$LLVM/bin:$PATH

die()
{
	echo "adelie: $*" >&2
	exit 1
}

as_root()
{
	if [ "$(id -u)" -eq 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "there is no sudo; as root, run: $*"
	fi
}

# need_packages 'DEBIAN-PACKAGE...' 'FREEBSD-PACKAGE...'
need_packages()
{
	missing=
	if [ "$(uname)" = FreeBSD ]; then
		for package in $2; do
			pkg info -e "$package" || missing="$missing $package"
		done
		[ -z "$missing" ] || as_root pkg install -y $missing
	elif command -v apt-get >/dev/null; then
		for package in $1; do
			dpkg-query -W -f '${db:Status-Status}\n' "$package" \
			    2>/dev/null | grep -qx installed ||
			    missing="$missing $package"
		done
		[ -n "$missing" ] || return 0
		# One unreachable source, perhaps unrelated, fails the update.
		as_root apt-get update -qq || :
		as_root env DEBIAN_FRONTEND=noninteractive \
		    apt-get install -y -qq --no-install-recommends $missing
	else
		die "this system has neither apt nor pkg; use Debian or FreeBSD"
	fi
}

# need_python GROUP: installs scripts/requirements-GROUP.txt in $BUILD/venv.
need_python()
{
	wanted=scripts/requirements-$1.txt
	installed=$BUILD/venv/requirements-$1.txt
	! cmp -s "$wanted" "$installed" || return 0
	need_packages python3-venv python3
	[ -x "$BUILD/venv/bin/pip" ] || python3 -m venv "$BUILD/venv"
	"$BUILD/venv/bin/pip" install -q -r "$wanted"
	cp "$wanted" "$installed"
}

# What it takes to unpack and build Debian's Lua and SQLite.
need_program_packages()
{
	need_packages 'dpkg-dev make python3 tcl' python3
}
