# SPDX-License-Identifier: BSD-2-Clause
#
# Data keeps its value, and stays within reach, while its module moves.

. "$(atf_get_srcdir)/common.subr"

atf_test_case counters cleanup
counters_head()
{
	atf_set descr "Moving, VNET and DPCPU variables count alike across moves"
}
counters_body()
{
	local count

	require_rerand
	atf_check kldload rerand_test
	atf_check kldrerand enable -p 1 rerand_test
	# sysctl(8) reads a string twice, once for its size.
	for count in 2 4 6 8 10 12; do
		await_moves rerand_test $(($(field rerand_test moves) + 2))
		atf_check -o save:line sysctl -n debug.rerand_parts
		set -- zero one two
		shift $((count % 3))
		atf_check_equal "$(cat line)" \
		    "$count $count $count $1 ifunc=1 hz=$(sysctl -n kern.hz)"
	done
}
counters_cleanup()
{
	kldunload rerand_test || true
}

atf_init_test_cases()
{
	atf_add_test_case counters
}
