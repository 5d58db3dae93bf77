# SPDX-License-Identifier: BSD-2-Clause
#
# make dist: the release archive of the last commit, in $BUILD.

. scripts/common.sh

[ -e .git ] || die "a release archive is made from a clone, and this is not one"
need_packages git git

name=adelie-$(git show HEAD:VERSION)
git diff --quiet HEAD ||
    echo "adelie: changes that are not committed are left out" >&2
git -c tar.umask=022 archive --prefix "$name/" -o "$BUILD/$name.tar.gz" HEAD
echo "$BUILD/$name.tar.gz"
