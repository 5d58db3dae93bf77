# SPDX-License-Identifier: BSD-2-Clause
#
# if_em moves under traffic.  These tests take em0 down, so they run only when
# the Kyua variable "echo_server" names a TCP echo service that em0 reaches.

. "$(atf_get_srcdir)/common.subr"

em_test()
{
	atf_test_case "$1" cleanup
	eval "$1_head() {
		atf_set require.config echo_server
		atf_set timeout 900
	}"
	eval "$1_cleanup() { kldrerand disable if_em 2>/dev/null || true; }"
}

prepare()
{
	require_rerand
	atf_check -e ignore dd if=/dev/random of=sent bs=1m count=4
}

send()
{
	nc -N -w 60 "$(atf_config_get echo_server)" 7 <sent
}

# The data goes out and comes back at the same time.
transfer()
{
	atf_check_equal "$(sha256 <sent)" "$(send | sha256)"
}

interface_errors()
{
	netstat -I em0 --libxo json,pretty | grep -E '"(received|send)-errors"'
}

em_test moves_under_traffic
moves_under_traffic_body()
{
	prepare
	errors=$(interface_errors)
	under_load if_em transfer
	await_all_freed if_em
	atf_check_equal "${errors}" "$(interface_errors)"
}

em_test unloads_while_moving
unloads_while_moving_body()
{
	prepare
	for _ in 1 2 3; do
		atf_check kldrerand enable -p 1 if_em
		send >/dev/null 2>&1 &
		await_moves if_em $(($(field if_em moves) + 200))
		atf_check kldunload if_em
		atf_check -s exit:1 -e match:'no such module' \
		    kldrerand status if_em

		atf_check kldload if_em
		atf_check kldrerand enable -p 1 if_em
		atf_check -o ignore -e ignore service netif start em0
		transfer
		wait
	done
}

atf_init_test_cases()
{
	atf_add_test_case moves_under_traffic
	atf_add_test_case unloads_while_moving
}
