# SPDX-License-Identifier: BSD-2-Clause
#
# if_vtnet, which does not use iflib, carries traffic isolated, with no
# violation.  It needs "adelie-vm run --device vtnet --device vtnet-pair".  Then
# each bug of modules/packets goes through without isolation, and is stopped.

. "$(atf_get_srcdir)/common.subr"

JAIL=lxfi_nic
NEAR=192.0.2.1
FAR=192.0.2.2

# card_case name: the body is the function of that name.
card_case()
{
	atf_test_case "$1" cleanup
	eval "$1_head() {
		atf_set timeout 600
		atf_set require.config virtio_echo_server
	}"
	eval "$1_body() { begin; $1; finish; }"
	eval "$1_cleanup() { sh undo 2>/dev/null || :; }"
	cases="${cases} $1"
}

begin()
{
	require_lxfi
	before=$(violations)
	server=$(atf_config_get virtio_echo_server)
	kldstat -qn if_vtnet || kldload if_vtnet ||
	    atf_skip "if_vtnet is not a module"
	undo "kldunload if_vtnet"
	[ -n "$(principals if_vtnet)" ] ||
	    atf_skip "if_vtnet is not in LXFI_MODULES"
	instances if_vtnet 3
	head -c 524288 /boot/kernel/kernel >sent
}

finish()
{
	atf_check -o ignore sh -e undo
	rm undo
	atf_check_equal '' "$(principals if_vtnet)"
	atf_check_equal "${before}" "$(violations)"
}

connect()
{
	atf_check ifconfig vtnet0 inet "${server%.*}.15/24" up
}

# The far card of the pair goes to a jail, with a network stack of its own.
join()
{
	atf_check jail -c name=${JAIL} persist vnet
	undo "jail -r ${JAIL}"
	atf_check ifconfig vtnet2 vnet ${JAIL}
	undo "ifconfig vtnet2 -vnet ${JAIL}"
	atf_check ifconfig vtnet1 inet ${NEAR}/24 up
	atf_check ifconfig -j ${JAIL} vtnet2 inet ${FAR}/24 up
}

# crosses address: by TCP from the near card to the far, which has that address.
crosses()
{
	jexec ${JAIL} nc -dl "$1" 5000 >received &
	until nc -N -w 60 "$1" 5000 <sent; do
		sleep 0.2
	done
	wait $!
	atf_check cmp sent received
}

# datagram size sender receiver address: the commands are prefixes.
datagram()
{
	head -c "$1" sent >datagram
	: >received
	$3 nc -dlu "$4" 5000 >received &
	until [ -s received ]; do
		$2 nc -u -w 1 "$4" 5000 <datagram
	done
	kill $!
	wait $!
	atf_check -o file:datagram head -c "$1" received
}

card_case stream
stream()
{
	# While it is down, a card has no buffers.
	bounded if_vtnet 600 5000
	connect
	echoes "${server}"
	atf_check -o match:'^[1-9][0-9][0-9]' sysctl -n dev.vtnet.0.rxq0.ipackets
	atf_check -o ignore sysctl dev.vtnet

	# 256 pages to receive into, the fields of their mbufs, and its own state.
	bounded if_vtnet 600 $((256 * (4096 + 64) + 12000))
	atf_check ifconfig vtnet0 down
	bounded if_vtnet 600 5000
}

card_case moving
moving()
{
	sysctl -Nq security.rerand >/dev/null ||
	    atf_skip "the kernel lacks options RERAND"
	connect
	atf_check kldrerand enable -p 5 if_vtnet
	echoes "${server}"
	atf_check -o match:'"moves": ?[1-9][0-9]' \
	    kldrerand status --libxo json if_vtnet
	atf_check kldrerand disable if_vtnet
}

card_case settings
settings()
{
	connect
	for setting in 'mtu 1400' promisc -promisc 'ether 02:00:00:00:00:01' \
	    vlanhwfilter 'inet6 -ifdisabled' down up; do
		atf_check ifconfig vtnet0 ${setting}
	done
	atf_check -o match:'status: active' -o match:'media autoselect' \
	    ifconfig -m vtnet0
	atf_check devctl suspend vtnet0
	atf_check devctl resume vtnet0
	echoes "${server}"
}

card_case detach
detach()
{
	connect
	atf_check devctl disable vtnet0
	instances if_vtnet 2
	atf_check devctl enable vtnet0
	instances if_vtnet 3
	connect
	echoes "${server}"
}

# A jumbo frame fills several buffers of the near card, and one of the far.
card_case pair
pair()
{
	join
	for mtu in 1500 9000; do
		atf_check ifconfig vtnet1 mtu ${mtu}
		atf_check ifconfig -j ${JAIL} vtnet2 mtu ${mtu}
		datagram $((mtu - 100)) '' "jexec ${JAIL}" ${FAR}
		datagram $((mtu - 100)) "jexec ${JAIL}" '' ${NEAR}
		crosses ${FAR}
	done
	principals if_vtnet
}

card_case vlan
vlan()
{
	join
	atf_check ifconfig vtnet1.7 create inet 198.51.100.1/24
	undo "ifconfig vtnet1.7 destroy"
	atf_check ifconfig -j ${JAIL} vtnet2.7 create inet 198.51.100.2/24
	undo "ifconfig -j ${JAIL} vtnet2.7 destroy"
	atf_check ifconfig vtnet1 vlanhwfilter
	crosses 198.51.100.2
}

card_case capture
capture()
{
	connect
	timeout 60 tcpdump -c 10 -i vtnet0 -w captured 2>log &
	until grep -q listening log; do
		sleep 0.2
	done
	echoes "${server}"
	wait $!
	atf_check -o match:"${server}.7 " -e ignore tcpdump -nr captured
}

# The card's own hook sees each packet before the stack does.
card_case filter
filter()
{
	if ! kldstat -qm ipfw; then
		atf_check -o ignore kenv net.inet.ip.fw.default_to_accept=1
		atf_check kldload ipfw
		atf_check kenv -u net.inet.ip.fw.default_to_accept
		undo "kldunload ipfw"
	fi
	connect
	atf_check pfilctl link -i ipfw:default-link vtnet0
	atf_check -o ignore ipfw add 1 deny icmp from any to any layer2
	undo "ipfw delete 1"
	echoes "${server}"
	atf_check -s not-exit:0 -o ignore ping -c 1 -t 2 "${server%.*}.2"
	atf_check -o match:'^00001 +[1-9]' ipfw show 1
}

# A switch takes the card's rings, and joins them to the stack's.
card_case netmap
netmap()
{
	[ -c /dev/netmap ] || atf_skip "the kernel lacks netmap"
	connect
	atf_check -o ignore -e ignore valectl -h vale0:vtnet0
	undo "valectl -d vale0:vtnet0"
	echoes "${server}"
	atf_check -o inline:'0\n' sysctl -n dev.vtnet.0.rxq0.ipackets
}

# bug_case name bug [report]
bug_case()
{
	atf_test_case "$1" cleanup
	eval "$1_body() { bug $2 '$3'; }"
	eval "$1_cleanup() {
		kldunload lxfi_packets || kldunload lxfi_packets_plain || :
	} 2>/dev/null"
	cases="${cases} $1"
}

bug()
{
	require_lxfi
	commit lxfi_packets_plain "$1" "returned, changed" 0
	if [ -z "$2" ]; then
		commit lxfi_packets "$1" "returned, changed" 0
		return
	fi
	commit lxfi_packets "$1" "stopped, intact" 1
	dmesg | grep '^lxfi:' | tail -n 2 | tr '\n' ' ' >report
	atf_check -o match:"^lxfi: lxfi_packets: instance 1 lacks $2" cat report
}

word='WRITE to 4 bytes at .* for a store'

bug_case own_buffer none
bug_case buffers_given_back offload
bug_case after_m_freem freed "${word}"
bug_case after_if_input input "${word}"
bug_case after_lro lro "${word}"
bug_case reference_count count "${word}"
bug_case free_function function "${word}"
bug_case another_cards_buffer peer "${word}; instance 2"
bug_case length_beyond_buffer length 'REF to .*chain.* of m_adj'
bug_case changed_storage flags 'REF to .*chain.* of m_adj'
bug_case queued_task task "${word}"

atf_init_test_cases()
{
	for name in ${cases}; do
		atf_add_test_case ${name}
	done
}
