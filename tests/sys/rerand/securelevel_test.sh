# SPDX-License-Identifier: BSD-2-Clause
#
# Only a reboot lowers the securelevel again, so this test runs only when the
# Kyua variable "raise_securelevel" is set.  Run it last.

. "$(atf_get_srcdir)/common.subr"

atf_test_case moving_cannot_be_stopped_or_slowed
moving_cannot_be_stopped_or_slowed_head()
{
	atf_set require.config raise_securelevel
}
moving_cannot_be_stopped_or_slowed_body()
{
	load_test_module
	atf_check -o ignore sysctl kern.securelevel=1
	atf_check kldrerand enable -p 50 rerand_test
	atf_check -s exit:1 -e match:'rerand_test: cannot be stopped above' \
	    kldrerand disable -a
	atf_check -s exit:1 -e match:'rerand_test: cannot be slowed above' \
	    kldrerand enable -p 51 rerand_test
	atf_check -s exit:1 -e ignore kldunload rerand_test
	atf_check kldrerand enable -p 40 rerand_test
	atf_check_equal 40 "$(field rerand_test period-ms)"
	await_moves rerand_test $(($(field rerand_test moves) + 5))
}

atf_init_test_cases()
{
	atf_add_test_case moving_cannot_be_stopped_or_slowed
}
