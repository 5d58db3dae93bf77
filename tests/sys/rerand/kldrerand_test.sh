# SPDX-License-Identifier: BSD-2-Clause
#
# kldrerand(8) as its user sees it.

. "$(atf_get_srcdir)/common.subr"

MODULE=rerand_test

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
	load_test_module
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
	load_test_module
	start=$(date +%s)
	atf_check kldrerand enable -p 500 ${MODULE}
	await_moves ${MODULE} 7
	atf_check test $(($(date +%s) - start)) -ge 3
}

module_test status_has_every_field_and_no_address
status_has_every_field_and_no_address_body()
{
	load_test_module
	atf_check -o match:"^${MODULE} +no +20 +0 " kldrerand status
	atf_check -o save:json kldrerand status --libxo json ${MODULE}
	atf_check -o file:json kldrerand --libxo json status ${MODULE}
	for name in name enabled period-ms moves mappings-retired \
	    mappings-freed stacks-allocated stacks-freed entropy-bits \
	    moves-skipped mappings-pinned pinned-ms calls-without-stack; do
		atf_check grep -q "\"${name}\":" json
	done
	atf_check -o not-match:'[0-9a-f]{8}' cat json
}

module_test unload_while_moving
unload_while_moving_body()
{
	for _ in $(jot 8); do
		load_test_module
		atf_check kldrerand enable -p 1 ${MODULE}
		await_moves ${MODULE} 10
		atf_check kldunload ${MODULE}
	done
	atf_check -o not-match:${MODULE} kldrerand status
}

module_test sleeper_is_shown
sleeper_is_shown_body()
{
	load_test_module
	start_sleeper
	atf_check kldrerand enable -p 86400000 ${MODULE}
	await_moves ${MODULE} 1
	sleep 1
	atf_check_equal 1 "$(field ${MODULE} mappings-pinned)"
	atf_check test "$(field ${MODULE} pinned-ms)" -ge 1000

	kill ${sleeper}
	await_all_freed ${MODULE}
	atf_check_equal 0 "$(field ${MODULE} mappings-pinned)"
	atf_check_equal 0 "$(field ${MODULE} pinned-ms)"
}

all_test all_modules
all_modules_body()
{
	load_test_module
	atf_check kldrerand enable -a -p 500
	kldrerand status --libxo json,pretty >all
	atf_check_equal "$(grep -c '"cannot-move"' all)" \
	    "$(grep -c '"enabled": false' all)"
	atf_check_equal 500 "$(field ${MODULE} period-ms)"
	atf_check kldrerand disable -a
	atf_check -o not-match:' yes ' kldrerand status
}

reload()
{
	atf_check kldunload ${MODULE}
	load_test_module
}

all_test all_covers_later_modules
all_covers_later_modules_body()
{
	require_rerand
	atf_check kldrerand enable -a -p 400
	atf_check -o match:'^Once loaded, every module moves every 400 ms' \
	    kldrerand status
	load_test_module
	atf_check_equal 400 "$(field ${MODULE} period-ms)"
	await_moves ${MODULE} 2

	atf_check kldrerand disable -a
	reload
	atf_check_equal false "$(field ${MODULE} enabled)"
}

all_test named_module_moves_once_loaded
named_module_moves_once_loaded_body()
{
	require_rerand
	refused 1 '/if_none: no such module' \
	    kldrerand enable -l ${MODULE} /if_none
	refused 1 'uart: compiled into' kldrerand enable -l uart
	atf_check -o not-match:'^Once' kldrerand status
	atf_check -e match:'if_none: not in kern.module_path' \
	    kldrerand enable -l if_none
	atf_check -o match:'^Once loaded, if_none' kldrerand status

	atf_check kldrerand enable -a -p 400
	atf_check kldrerand enable -l -p 30 ${MODULE}.ko
	load_test_module
	atf_check_equal 30 "$(field ${MODULE} period-ms)"
	reload
	await_moves ${MODULE} 5

	atf_check kldunload ${MODULE}
	atf_check kldrerand disable ${MODULE}
	load_test_module
	atf_check_equal 400 "$(field ${MODULE} period-ms)"
}

all_test rc_script
rc_script_body()
{
	load_test_module
	script=$(ls /etc/rc.d/kldrerand /usr/local/etc/rc.d/kldrerand 2>/dev/null)
	[ -n "${script}" ] || atf_skip "the script is not installed"

	atf_check -s exit:1 -e match:'uart: compiled into' \
	    env kldrerand_modules="uart ${MODULE}:7" "${script}" onestart
	atf_check_equal 7 "$(field ${MODULE} period-ms)"
	atf_check -o match:"^${MODULE} +yes" "${script}" onestatus
	atf_check env kldrerand_modules=${MODULE}:7 "${script}" onestop
	atf_check_equal false "$(field ${MODULE} enabled)"
	atf_check env kldrerand_period=300 "${script}" onestart
	atf_check_equal 300 "$(field ${MODULE} period-ms)"

	atf_check kldunload ${MODULE}
	atf_check env kldrerand_modules="ALL:300 ${MODULE}:9" "${script}" onestart
	load_test_module
	atf_check_equal 9 "$(field ${MODULE} period-ms)"
}

atf_test_case pinned_module cleanup
pinned_module_body()
{
	load_test_module
	atf_check kldrerand enable -l rerand_test_pinned
	atf_check kldload rerand_test_pinned
	atf_check kldrerand disable rerand_test_pinned
	atf_check -o match:'pinned: cannot move: it is in RERAND_EXCLUDE' dmesg
	refused 1 'rerand_test_pinned: cannot move: it is in RERAND_EXCLUDE' \
	    kldrerand enable ${MODULE} rerand_test_pinned
	atf_check_equal false "$(field ${MODULE} enabled)"
	atf_check -o match:'cannot move: ' kldrerand status rerand_test_pinned
}
pinned_module_cleanup()
{
	kldunload rerand_test_pinned 2>/dev/null
	unload_test_module
}

module_test unknown_module
unknown_module_body()
{
	load_test_module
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
	for arguments in '' move enable disable 'enable -p' 'disable -p 1 x' \
	    'enable -a x' 'status -a' 'disable -l x' dump 'dump x y' \
	    symbols 'symbols x y'; do
		atf_check -s exit:2 -e match:^usage: kldrerand ${arguments}
	done
}

atf_test_case compiled_in
compiled_in_body()
{
	require_rerand
	refused 1 "uart: compiled into this kernel.*'nodevice uart'" \
	    kldrerand enable uart
	refused 1 'kernel: only modules can move' kldrerand enable kernel
}

atf_test_case only_root_outside_a_jail cleanup
only_root_outside_a_jail_body()
{
	load_test_module
	atf_check jail -c name=${MODULE} path=/ persist
	for command in enable disable status; do
		refused 1 'only root outside a jail' \
		    chroot -u nobody / kldrerand ${command} ${MODULE}
		refused 1 'only root outside a jail' \
		    jexec ${MODULE} kldrerand ${command} ${MODULE}
	done
	atf_check_equal false "$(field ${MODULE} enabled)"

	atf_check -o match:security.rerand.status sysctl -aN
	atf_check -o save:names jexec ${MODULE} sysctl -aN
	atf_check -s exit:1 grep -E '(security|features)\.rerand' names
	atf_check grep -q '^security\.jail\.' names
	atf_check -s exit:1 -e match:'unknown oid' \
	    jexec ${MODULE} sysctl -N security.rerand.status
}
only_root_outside_a_jail_cleanup()
{
	jail -r ${MODULE} 2>/dev/null
	unload_test_module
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
	atf_add_test_case sleeper_is_shown
	atf_add_test_case all_modules
	atf_add_test_case all_covers_later_modules
	atf_add_test_case named_module_moves_once_loaded
	atf_add_test_case rc_script
	atf_add_test_case pinned_module
	atf_add_test_case unknown_module
	atf_add_test_case bad_period
	atf_add_test_case bad_usage
	atf_add_test_case compiled_in
	atf_add_test_case only_root_outside_a_jail
	atf_add_test_case kernel_without_rerand
}
