#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
#
# usage: link.sh OUTPUT SED-SCRIPT [LINKER-ARGUMENT]...
# Links kernel.S and the real __cfi_miss, both edited by the script.
set -eu
inputs=$(dirname "$0")
cfi=$inputs/../../../../sys/security/cfi
output=$1 script=$2
shift 2
for source in "$inputs/kernel.S" "$cfi/cfi_miss.S"; do
	sed "$script" "$source" |
	    clang -c -D_KERNEL -I"$cfi" -x assembler-with-cpp - \
	    -o "$output.$(basename "$source" .S).o"
done
ld.lld -o "$output" "$output.kernel.o" "$output.cfi_miss.o" "$@"
