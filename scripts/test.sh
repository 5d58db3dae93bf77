# SPDX-License-Identifier: BSD-2-Clause
#
# make test: everything that needs no FreeBSD guest. Each runner leaves a JUnit
# file in $BUILD/results.

. scripts/common.sh

need_packages 'libclang-rt-19-dev llvm-19-tools makefs mtools spin' 'mtools spin'
need_program_packages
need_python test

rm -rf "$BUILD/results"
mkdir "$BUILD/results"
status=0
if [ "$(uname)" = FreeBSD ]; then
	echo "adelie: tests/cfi-tables is left out: llvm19 lacks split-file and not"
else
	lit -sv --no-progress-bar --xunit-xml-output "$BUILD/results/lit.xml" \
	    tests/cfi-tables || status=1
fi
pytest -q -n auto --dist loadgroup --junitxml "$BUILD/results/pytest.xml" ||
    status=1
exit $status
