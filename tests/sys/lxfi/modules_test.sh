# SPDX-License-Identifier: BSD-2-Clause
#
# FreeBSD's own modules do their work isolated, with no violation.  Each case
# prints what its principals hold.  The module must be in LXFI_MODULES.

. "$(atf_get_srcdir)/common.subr"

# module_case module [variable]: the body is the function of the module's name.
module_case()
{
	atf_test_case "$1" cleanup
	eval "$1_head() { atf_set timeout 600; ${2:+atf_set require.config $2}
	}"
	eval "$1_body() { begin $1; $1; finish $1; }"
	eval "$1_cleanup() { sh undo 2>/dev/null || :; }"
	cases="${cases} $1"
}

begin()
{
	require_lxfi
	before=$(violations)
	if ! kldstat -qn "$1"; then
		atf_check kldload "$1"

		# FreeBSD does not unload an accept filter.
		[ "${1%_*}" = accf ] || undo "kldunload $1"
	fi
	[ -n "$(principals "$1")" ] || atf_skip "$1 is not in LXFI_MODULES"
	head -c 524288 /boot/kernel/kernel >sent
}

finish()
{
	principals "$1"
	touch undo
	atf_check -o ignore sh -e undo
	rm undo
	atf_check_equal "${before}" "$(violations)"
}

module_case geom_zero
geom_zero()
{
	atf_check -o ignore sysctl kern.geom.zero.byte=65 kern.geom.zero.clear=1
	atf_check_equal "$(head -c 262144 /dev/zero | tr '\0' A | sha256)" \
	    "$(dd if=/dev/gzero bs=64k count=4 status=none | sha256)"
	atf_check dd if=sent of=/dev/gzero bs=64k status=none
}

module_case geom_nop
geom_nop()
{
	for options in '' '-d 2 -q 100 -x 100'; do
		disk=$(mdconfig -s 1m)
		undo "mdconfig -du ${disk}"
		atf_check gnop create -o 4096 ${options} "${disk}"
		undo "gnop destroy ${disk}.nop"
		atf_check dd if=sent of="/dev/${disk}.nop" bs=64k status=none
		atf_check_equal "$(sha256 <sent)" "$(dd if="/dev/${disk}" bs=4k \
		    skip=1 count=128 status=none | sha256)"
		atf_check_equal "$(sha256 <sent)" "$(dd if="/dev/${disk}.nop" \
		    bs=64k count=8 status=none | sha256)"
	done
	atf_check -o match:'WroteBytes: 524288' gnop list
	atf_check gnop reset "${disk}.nop"
	instances geom_nop 2
}

module_case if_disc
if_disc()
{
	for network in 192.0.2 198.51.100; do
		name=$(ifconfig disc create)
		undo "ifconfig ${name} destroy"
		atf_check ifconfig "${name}" inet "${network}.1/32" mtu 1400
		atf_check -o ignore route add "${network}.2" -iface "${name}"
		for _ in 1 2 3; do
			echo | nc -uw 1 -s "${network}.1" "${network}.2" 9
		done
		atf_check -o match:'"sent-packets": ?([3-9]|[0-9][0-9])' \
		    netstat -I "${name}" --libxo json
	done
	instances if_disc 2
}

module_case cc_htcp echo_server
cc_htcp()
{
	undo "sysctl net.inet.tcp.cc.algorithm=$(sysctl -n net.inet.tcp.cc.algorithm)"
	atf_check -o ignore sysctl net.inet.tcp.cc.algorithm=htcp
	echoes "$(atf_config_get echo_server)"
	instances cc_htcp 0
	sleep 3 | nc -N "$(atf_config_get echo_server)" 7 &
	instances cc_htcp 1
	principals cc_htcp
	wait
	instances cc_htcp 0
}

module_case accf_data
accf_data()
{
	atf_check "$(atf_get_srcdir)/filter" dataready '' x
}

module_case accf_dns
accf_dns()
{
	# The length of the query comes first: 0x101 bytes.
	atf_check "$(atf_get_srcdir)/filter" dnsready "$(printf '\1\1')" \
	    "$(jot -s '' -b x 257)"
}

# Needs "adelie-vm run --device em".  Both cards carry data while if_em moves.
module_case if_em second_echo_server
if_em()
{
	local second=$(atf_config_get second_echo_server)

	atf_check ifconfig em1 inet "${second%.*}.15/24" up
	undo "ifconfig em1 -alias"
	until ifconfig em1 | grep -q 'status: active'; do
		sleep 0.2
	done
	atf_check kldrerand enable -p 5 if_em
	undo "kldrerand disable if_em"
	echoes "$(atf_config_get echo_server)"
	echoes "${second}"
	atf_check -o match:'"moves": ?[1-9][0-9]' kldrerand status --libxo json if_em
	atf_check -o ignore sysctl dev.em
	atf_check -o ignore sysctl dev.em.1.rx_int_delay=2 dev.em.1.fc=0
	instances if_em 2

	atf_check kldload -n lxfi_harness
	sysctl -n debug.lxfi.cards | tee cards
	for pair in '0 1' '1 0'; do
		set -- ${pair}
		atf_check -o match:"^em$1 may write [1-9].* of em$1" \
		    -o match:"^em$1 may write 0 of .* of em$2" cat cards
	done
}

atf_init_test_cases()
{
	for name in ${cases}; do
		atf_add_test_case ${name}
	done
}
