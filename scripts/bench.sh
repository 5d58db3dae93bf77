# SPDX-License-Identifier: BSD-2-Clause
#
# make bench: times hardened programs on this machine.
# make bench SCALE=BINARY: times the link on multiples of that binary's facts.
# make bench SCAN=1: times kruiserd's rounds.

. scripts/common.sh

if [ -n "${SCALE:-}" ]; then
	exec "$BUILD/bin/cfi-scale" "$SCALE" "$@"
fi
if [ -n "${SCAN:-}" ]; then
	exec "$BUILD/bin/kruiser-scan"
fi
need_program_packages
PYTHONPATH=tests/programs python3 bench/hosted.py "$@"
