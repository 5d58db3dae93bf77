# SPDX-License-Identifier: BSD-2-Clause
#
# No movable address reaches user space, or stays in the kernel's memory.  Each
# search must also find an address that the test module gives away on purpose.

. "$(atf_get_srcdir)/common.subr"

find_shown()
{
	"$(atf_get_srcdir)/find_leaks" shown "$@"
}

# Includes every symbol that the module has.
file_strings()
{
	strings "$(dirname "$(sysctl -n kern.bootfile)")/$1.ko" |
	    grep -E '^[A-Za-z_.][A-Za-z0-9_.]*$'
}

module_test nothing_shows_an_address
nothing_shows_an_address_body()
{
	load_test_module

	# Only an enabled module lends stacks; the period keeps it still.
	atf_check kldrerand enable -p 86400000 rerand_test
	await_moves rerand_test 1
	start_sleeper
	ask backtrace >/dev/null
	{
		file_strings rerand_test
		kldstat -v
		kldrerand status --libxo json
		procstat -akk
		ps -axH -o nwchan,paddr,tdaddr,uprocp
	} >shown
	find_shown rerand_test "$(ask sleeper_stack)" <shown ||
	    atf_fail "an address is shown"

	ask where | find_shown rerand_test >found
	atf_check grep -q '^input has' found
}

module_test nothing_keeps_an_address
nothing_keeps_an_address_body()
{
	load_test_module
	ask compute 1 100 >/dev/null
	ask backtrace >/dev/null
	find_kept rerand_test || atf_fail "an address is kept"

	ask keep >/dev/null
	find_kept rerand_test >found
	atf_check grep -q '^kernel memory has' found
	atf_check -o match:'in a module, holds' tail -n 1 found
}

# The backtrace leaves plain return addresses deep in a borrowed stack.
module_test no_stack_keeps_an_address
no_stack_keeps_an_address_body()
{
	load_test_module
	atf_check kldrerand enable -p 86400000 rerand_test
	await_moves rerand_test 1
	await_all_freed rerand_test
	ask backtrace >/dev/null
	find_kept rerand_test || atf_fail "an address is kept"
}

# Its stack comes back after the move, and no other move follows.
module_test no_late_call_keeps_an_address
no_late_call_keeps_an_address_body()
{
	load_test_module
	atf_check kldrerand enable -p 86400000 rerand_test
	await_moves rerand_test 1
	await_all_freed rerand_test
	start_sleeper
	find_kept rerand_test "kldrerand enable -p 86400000 rerand_test &&
	    await_moves rerand_test 2 && kill ${sleeper} &&
	    await_all_freed rerand_test" || atf_fail "an address is kept"
}

all_test if_em_leaves_no_address
if_em_leaves_no_address_body()
{
	load_test_module
	kldstat -q -n if_em || atf_skip "if_em is not loaded"
	before=$(field if_em moves)
	atf_check kldrerand enable -p 86400000 if_em
	await_moves if_em $((before + 1))
	await_all_freed if_em
	atf_check -o ignore ifconfig -a
	file_strings if_em | find_shown if_em || atf_fail "an address is shown"
	find_kept if_em || atf_fail "an address is kept"
}

atf_init_test_cases()
{
	atf_add_test_case nothing_shows_an_address
	atf_add_test_case nothing_keeps_an_address
	atf_add_test_case no_stack_keeps_an_address
	atf_add_test_case no_late_call_keeps_an_address
	atf_add_test_case if_em_leaves_no_address
}
