# SPDX-License-Identifier: BSD-2-Clause
#
# Each bug of modules/bugs goes through in lxfi_plain.ko, and is stopped in
# lxfi_bugs.ko, which is the same source isolated.

. "$(atf_get_srcdir)/common.subr"

stopped()
{
	require_lxfi
	commit lxfi_plain "$1" "returned, changed" 0
	commit lxfi_bugs "$1" "stopped, intact" 1
	dmesg | grep '^lxfi:' | tail -n 2 | tr '\n' ' ' >report
	cat report
	atf_check -o match:"^lxfi: lxfi_bugs: instance 1 lacks $2" cat report
}

allowed()
{
	require_lxfi
	commit lxfi_bugs "$1" "returned, changed" 0
}

# bug_case name check bug [report]
bug_case()
{
	atf_test_case "$1" cleanup
	eval "$1_body() { $2 $3 '$4'; }"
	eval "$1_cleanup() { kldunload -n lxfi_bugs || kldunload -n lxfi_plain || :; } 2>/dev/null"
	cases="${cases} $1"
}

word='WRITE to 4 bytes at 0x[0-9a-f]+, in .* for a store'

bug_case own_state allowed none
bug_case global_principal allowed global
bug_case own_function allowed own-drain
bug_case unchecked_pointer stopped pointer "${word}"
bug_case atomic_operation stopped atomic "${word}"
bug_case block_copy stopped memcpy "${word}"
bug_case undersized_allocation stopped overflow "${word}"
bug_case lock_on_a_credential stopped lock 'WRITE to 32 bytes .* of _mtx_init'
bug_case forged_object stopped forged 'REF to .*ref.sbuf.* of sbuf_putc'
bug_case another_instance stopped peer "${word}; instance 2 of lxfi_bugs may"
bug_case after_transfer stopped transferred "${word}"
bug_case after_free stopped freed "${word}"
bug_case kernel_callback stopped callback 'CALL to 0x1, .* the kernel calls'
bug_case borrowed_function stopped kernel-drain \
    'CALL to .*, in sbuf_.* for sbuf.s_drain_func at .* the kernel calls'
bug_case unearned_global stopped false-global 'REF to .* of greet'

atf_init_test_cases()
{
	for name in ${cases}; do
		atf_add_test_case ${name}
	done
}
