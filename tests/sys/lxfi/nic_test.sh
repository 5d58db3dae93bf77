# SPDX-License-Identifier: BSD-2-Clause
#
# Network drivers that do not use iflib carry traffic isolated, with no
# violation.  They need adelie-vm's devices vtnet, vtnet-pair and re-pair.  Then
# each bug of modules/packets goes through without isolation, and is stopped.

. "$(atf_get_srcdir)/common.subr"

JAIL=lxfi_nic
NEAR=192.0.2.1
FAR=192.0.2.2
SERVER=10.0.3.100

# card_case driver function: the case is called driver_function.
card_case()
{
	atf_test_case "$1_$2" cleanup
	eval "$1_$2_head() { atf_set timeout 600; }"
	eval "$1_$2_body() { begin $1; $2; finish; }"
	eval "$1_$2_cleanup() { sh undo 2>/dev/null || :; }"
	cases="${cases} $1_$2"
}

begin()
{
	require_lxfi
	before=$(violations)
	module=if_$1
	case $1 in
	re) near=re0 far=re1 cards=2 ;;
	vtnet) near=vtnet1 far=vtnet2 cards=3 ;;
	esac
	[ $1 != re ] || [ "$(uname -K)" -ge 1500000 ] || kldstat -qn if_re ||
	    atf_skip "FreeBSD 14 panics if if_re finds a card after boot"
	kldstat -qn ${module} || kldload ${module} ||
	    atf_skip "${module} is not a module"
	undo "kldunload ${module}"
	[ -n "$(principals ${module})" ] ||
	    atf_skip "${module} is not in LXFI_MODULES"
	ifconfig ${far} >/dev/null || atf_skip "the guest lacks ${far}"
	instances ${module} ${cards}

	# While a card runs, if_vtnet may refuse to unload.  if_re may use the
	# null that its miibus leaves, which goes first.
	for unit in $(jot ${cards} 0); do
		undo "ifconfig $1${unit} down"
	done
	head -c 524288 /boot/kernel/kernel >sent
}

finish()
{
	atf_check -o ignore sh -e undo
	rm undo
	atf_check_equal '' "$(principals ${module})"
	atf_check_equal "${before}" "$(violations)"
}

connect()
{
	atf_check ifconfig vtnet0 inet "${SERVER%.*}.15/24" up
}

# The far card of the pair goes to a jail, with a network stack of its own.
join()
{
	atf_check jail -c name=${JAIL} persist vnet
	undo "jail -r ${JAIL}"
	atf_check ifconfig ${far} vnet ${JAIL}
	undo "ifconfig ${far} -vnet ${JAIL}"
	atf_check ifconfig ${near} inet ${NEAR}/24 up
	atf_check ifconfig -j ${JAIL} ${far} inet ${FAR}/24 up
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

card_case vtnet stream
stream()
{
	# While it is down, a card has no buffers.
	bounded if_vtnet 600 5000
	connect
	echoes ${SERVER}
	atf_check -o match:'^[1-9][0-9][0-9]' sysctl -n dev.vtnet.0.rxq0.ipackets
	atf_check -o ignore sysctl dev.vtnet

	# 256 pages to receive into, the fields of their mbufs, and its own state.
	bounded if_vtnet 600 $((256 * (4096 + 64) + 12000))
	atf_check ifconfig vtnet0 down
	bounded if_vtnet 600 5000
}

card_case vtnet moving
moving()
{
	sysctl -Nq security.rerand >/dev/null ||
	    atf_skip "the kernel lacks options RERAND"
	connect
	atf_check kldrerand enable -p 5 if_vtnet
	echoes ${SERVER}
	atf_check -o match:'"moves": ?[1-9][0-9]' \
	    kldrerand status --libxo json if_vtnet
	atf_check kldrerand disable if_vtnet
}

card_case vtnet settings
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
	echoes ${SERVER}
}

card_case vtnet detach
detach()
{
	connect
	atf_check devctl disable vtnet0
	instances if_vtnet 2
	atf_check devctl enable vtnet0
	instances if_vtnet 3
	connect
	echoes ${SERVER}
}

# A jumbo frame fills several buffers of the near card, and one of the far.
card_case vtnet pair
pair()
{
	join
	for mtu in 1500 9000; do
		atf_check ifconfig ${near} mtu ${mtu}
		atf_check ifconfig -j ${JAIL} ${far} mtu ${mtu}
		datagram $((mtu - 100)) '' "jexec ${JAIL}" ${FAR}
		datagram $((mtu - 100)) "jexec ${JAIL}" '' ${NEAR}
		crosses ${FAR}
	done
	principals if_vtnet
}

card_case vtnet vlan
card_case re vlan
vlan()
{
	join
	atf_check ifconfig ${near}.7 create inet 198.51.100.1/24
	undo "ifconfig ${near}.7 destroy"
	atf_check ifconfig -j ${JAIL} ${far}.7 create inet 198.51.100.2/24
	undo "ifconfig -j ${JAIL} ${far}.7 destroy"
	crosses 198.51.100.2
	atf_check ifconfig ${near} vlanhwfilter -vlanhwtag
	crosses 198.51.100.2
}

card_case vtnet capture
capture()
{
	connect
	timeout 60 tcpdump -c 10 -i vtnet0 -w captured 2>log &
	until grep -q listening log; do
		sleep 0.2
	done
	echoes ${SERVER}
	wait $!
	atf_check -o match:"${SERVER}.7 " -e ignore tcpdump -nr captured
}

# The card's own hook sees each packet before the stack does.
card_case vtnet filter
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
	echoes ${SERVER}
	atf_check -s not-exit:0 -o ignore ping -c 1 -t 2 "${SERVER%.*}.2"
	atf_check -o match:'^00001 +[1-9]' ipfw show 1
}

# A switch takes the card's rings, and joins them to the stack's.
card_case vtnet netmap
card_case re netmap
netmap()
{
	[ -c /dev/netmap ] || atf_skip "the kernel lacks netmap"
	join
	atf_check ifconfig ${near} -txcsum
	atf_check -o ignore -e ignore valectl -h vale0:${near}
	undo "valectl -d vale0:${near}"
	atf_check -o match:NETMAP ifconfig ${near}
	crosses ${FAR}
}

card_case re offload
offload()
{
	join
	for options in 'txcsum rxcsum' tso '-tso -txcsum -rxcsum'; do
		atf_check ifconfig ${near} ${options}
		datagram 1 '' "jexec ${JAIL}" ${FAR}
		datagram 1400 "jexec ${JAIL}" '' ${NEAR}
		crosses ${FAR}
	done

	# 64 clusters to receive into, the fields of their mbufs, and its own state.
	bounded if_re 100 $((64 * (2048 + 64) + 20000))
}

card_case re control
control()
{
	join
	for setting in 'mtu 1400' promisc -promisc 'ether 02:00:00:00:00:01' \
	    'media autoselect' down up; do
		atf_check ifconfig re0 ${setting}
	done
	atf_check -o ignore sysctl dev.re dev.re.0.stats=1
	atf_check devctl suspend re0
	atf_check devctl resume re0
	atf_check devctl disable re0
	instances if_re 1
	atf_check devctl enable re0
	atf_check ifconfig re0 inet ${NEAR}/24 up
	crosses ${FAR}
	atf_check -o match:'status: active' ifconfig -m re0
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
