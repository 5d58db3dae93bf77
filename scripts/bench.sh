# SPDX-License-Identifier: BSD-2-Clause
#
# make bench: times hardened programs on this machine.

. scripts/common.sh

need_program_packages
PYTHONPATH=tests/programs python3 bench/hosted.py "$@"
