#!/bin/sh
# SPDX-License-Identifier: BSD-2-Clause
#
# usage: link-state.sh OUTPUT SED-SCRIPT [LINKER-ARGUMENT]...
# As link.sh, with state.S and the real assembly of "options CFI_STATE" added.
set -eu
inputs=$(dirname "$0")
cfi=$inputs/../../../../sys/security/cfi
output=$1 script=$2
shift 2
for source in "$inputs/state.S" "$cfi/cfi_resume.S" "$cfi/cfi_state_support.S"; do
	object=$output.$(basename "$source" .S).o
	sed "$script" "$source" |
	    clang -c -I"$cfi" -x assembler-with-cpp - -o "$object"
	set -- "$@" "$object"
done
sh "$inputs/link.sh" "$output" '
	s/exceptions, 1/exceptions, 3/
	s/.Lsymbol, .Lreason/&, .Lstray, .Lreason, .Lguest, .Lreason/
	/^.Lsymbol:/i\
.Lstray: .asciz "__cfi_resume_stray"; .Lguest: .asciz "cfi_wrmsr_guest"
	' "$@"
