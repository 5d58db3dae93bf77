# SPDX-License-Identifier: BSD-2-Clause
#
# kldrerand(8) as its user sees it.

. "$(atf_get_srcdir)/common.subr"

MODULE=rerand_test

# Declares a test that may load the test module.
module_test()
{
	atf_test_case "$1" cleanup
	eval "$1_cleanup() { unload; }"
}

unload()
{
	kldunload ${MODULE} 2>/dev/null || true
}

load()
{
	require_rerand
	atf_check kldload ${MODULE}
}

# refused status pattern command ...
refused()
{
	local status=$1 pattern=$2

	shift 2
	atf_check -s "exit:${status}" -e save:stderr "$@"
	atf_check grep -q "^kldrerand: .*${pattern}" stderr
	atf_check -o inline:'1\n' grep -c '' stderr
}

module_test enable_and_disable
enable_and_disable_body()
{
	load
	atf_check_equal false "$(field ${MODULE} enabled)"
	atf_check_equal 0 "$(field ${MODULE} moves)"

	atf_check kldrerand enable ${MODULE}
	atf_check_equal true "$(field ${MODULE} enabled)"
	atf_check_equal 20 "$(field ${MODULE} period-ms)"
	await_moves ${MODULE} 5
	atf_check kldrerand enable -p 3 ${MODULE}.ko
	atf_check_equal 3 "$(field ${MODULE} period-ms)"

	atf_check kldrerand disable ${MODULE}
	atf_check_equal false "$(field ${MODULE} enabled)"
	moves=$(field ${MODULE} moves)
	sleep 0.2
	await_all_freed ${MODULE}
	atf_check_equal "${moves}" "$(field ${MODULE} moves)"
	atf_check_equal "${moves}" "$(field ${MODULE} mappings-freed)"
}

module_test period_is_kept
period_is_kept_body()
{
	load
	start=$(date +%s)
	atf_check kldrerand enable -p 500 ${MODULE}
	await_moves ${MODULE} 7
	atf_check test $(($(date +%s) - start)) -ge 3
}

module_test status_has_every_field_and_no_address
status_has_every_field_and_no_address_body()
{
	load
	atf_check -o match:"^${MODULE} +no +20 +0 " kldrerand status
	atf_check -o save:json kldrerand status --libxo json ${MODULE}
	atf_check -o file:json kldrerand --libxo json status ${MODULE}
	for name in name enabled period-ms moves mappings-retired \
	    mappings-freed stacks-allocated stacks-freed entropy-bits; do
		atf_check grep -q "\"${name}\":" json
	done
	atf_check -o not-match:'[0-9a-f]{8}' cat json
}

module_test unload_while_moving
unload_while_moving_body()
{
	for _ in $(jot 20); do
		load
		atf_check kldrerand enable -p 1 ${MODULE}
		await_moves ${MODULE} 10
		atf_check kldunload ${MODULE}
	done
	atf_check -o not-match:${MODULE} kldrerand status
}

module_test unknown_module
unknown_module_body()
{
	load
	for command in enable disable status; do
		refused 1 'if_none: no such module is loaded' \
		    kldrerand ${command} ${MODULE} if_none
	done
	atf_check_equal false "$(field ${MODULE} enabled)"
	refused 1 '%s%n{x}: no such module' kldrerand status '%s%n{x}'
}

atf_test_case bad_period
bad_period_body()
{
	refused 2 "period '0' is too small" kldrerand enable -p 0 if_em
	refused 2 "period '-1' is too small" kldrerand enable -p -1 if_em
	refused 2 "period '1s' is invalid" kldrerand enable -p 1s if_em
	refused 2 'is too large' kldrerand enable -p 86400001 if_em
}

atf_test_case bad_usage
bad_usage_body()
{
	for arguments in '' move enable disable 'enable -p' 'disable -p 1 x'; do
		atf_check -s exit:2 -e match:^usage: kldrerand ${arguments}
	done
}

atf_test_case compiled_in
compiled_in_body()
{
	require_rerand
	refused 1 "if_vtnet: compiled into this kernel.*'nodevice vtnet'" \
	    kldrerand enable if_vtnet
	refused 1 'kernel: only modules can move' kldrerand enable kernel
}

atf_test_case only_root_outside_a_jail cleanup
only_root_outside_a_jail_body()
{
	load
	atf_check jail -c name=${MODULE} path=/ persist
	for command in enable disable status; do
		refused 1 'only root outside a jail' \
		    chroot -u nobody / kldrerand ${command} ${MODULE}
		refused 1 'only root outside a jail' \
		    jexec ${MODULE} kldrerand ${command} ${MODULE}
	done
	atf_check_equal false "$(field ${MODULE} enabled)"
}
only_root_outside_a_jail_cleanup()
{
	jail -r ${MODULE} 2>/dev/null
	unload
}

atf_test_case kernel_without_rerand
kernel_without_rerand_body()
{
	if sysctl -Nq kern.features.rerand >/dev/null; then
		atf_skip "the kernel has options RERAND"
	fi
	refused 1 'this kernel cannot move modules' kldrerand enable if_em
}

atf_init_test_cases()
{
	atf_add_test_case enable_and_disable
	atf_add_test_case period_is_kept
	atf_add_test_case status_has_every_field_and_no_address
	atf_add_test_case unload_while_moving
	atf_add_test_case unknown_module
	atf_add_test_case bad_period
	atf_add_test_case bad_usage
	atf_add_test_case compiled_in
	atf_add_test_case only_root_outside_a_jail
	atf_add_test_case kernel_without_rerand
}
