# SPDX-License-Identifier: BSD-2-Clause
#
# FreeBSD's own modules do their work isolated, with no violation.  Each case
# prints what its principals hold.  The module must be in LXFI_MODULES.

. "$(atf_get_srcdir)/common.subr"

# module_case name [variable [module]]: the body is the function of that name,
# which is also the module's by default.
module_case()
{
	atf_test_case "$1" cleanup
	eval "$1_head() { atf_set timeout 600; ${2:+atf_set require.config $2}
	}"
	eval "$1_body() { begin ${3:-$1}; $1; finish ${3:-$1}; }"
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

# tune name value: sets a sysctl until the case ends.
tune()
{
	undo "sysctl $1=$(sysctl -n "$1")"
	atf_check -o ignore sysctl "$1=$2"
}

cards()
{
	ifconfig -l | grep -ow 'em[0-9]*' | grep -c .
}

# A jail with its own network stack.
make_peer()
{
	atf_check jail -c name=peer vnet persist
	undo "jail -r peer"
}

module_case geom_zero
geom_zero()
{
	atf_check -o ignore sysctl kern.geom.zero.byte=65 kern.geom.zero.clear=1
	atf_check_equal "$(head -c 262144 /dev/zero | tr '\0' A | sha256)" \
	    "$(dd if=/dev/gzero bs=64k count=4 status=none | sha256)"
	atf_check dd if=sent of=/dev/gzero bs=64k status=none
	atf_check -o ignore sysctl kern.geom.zero.clear=0
	atf_check dd if=/dev/gzero of=/dev/null bs=1m count=2 status=none
	atf_check -o ignore diskinfo -v /dev/gzero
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

module_case geom_nop_stacked '' geom_nop
geom_nop_stacked()
{
	local one=$(mdconfig -s 1m) other=$(mdconfig -s 1m)

	undo "mdconfig -du ${other}"
	atf_check gnop create -z path "${one}" "${other}"
	undo "gnop destroy ${other}.nop"
	atf_check gnop create "${one}.nop"
	atf_check -o match:path diskinfo -p "${one}.nop.nop"
	atf_check dd if=sent of="/dev/${one}.nop.nop" bs=64k status=none
	atf_check_equal "$(sha256 <sent)" "$(dd if="/dev/${one}.nop.nop" bs=64k \
	    count=8 status=none | sha256)"
	atf_check -o ignore trim -f "/dev/${one}.nop.nop"
	atf_check mdconfig -rs 2m -u "${one}"
	until diskinfo "${one}.nop.nop" | grep -qw 2097152; do
		sleep 0.2
	done
	atf_check gnop configure -r 100 "${one}.nop"
	atf_check -s exit:1 -e match:Input/output \
	    dd if="/dev/${one}.nop.nop" count=1 status=none

	# The two geoms above it are orphaned.
	atf_check mdconfig -du "${one}" -o force
	instances geom_nop 1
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

# Each stack has its own cloner, in its copy of the module's variable.
module_case if_disc_jailed '' if_disc
if_disc_jailed()
{
	local name=$(ifconfig disc create)

	make_peer
	atf_check ifconfig "${name}" vnet peer
	atf_check -o ignore jexec peer ifconfig disc create name spare
	atf_check jexec peer ifconfig "${name}" inet 192.0.2.1/32
	atf_check -o ignore jexec peer ifconfig spare inet6 2001:db8::1
	jexec peer tcpdump -nc 1 -i "${name}" udp >heard &
	until [ -s heard ]; do
		echo | jexec peer nc -uw 1 192.0.2.1 9
	done
	wait
}

module_case cc_htcp echo_server
cc_htcp()
{
	tune net.inet.tcp.cc.algorithm htcp
	tune net.inet.tcp.msl 500
	echoes "$(atf_config_get echo_server)"
	instances cc_htcp 0
	sleep 3 | nc -N "$(atf_config_get echo_server)" 7 &
	instances cc_htcp 1
	principals cc_htcp
	wait
	instances cc_htcp 0
}

module_case cc_htcp_switched '' cc_htcp
cc_htcp_switched()
{
	local id

	nc -dl 127.0.0.1 9 >received &
	until sockstat -lp 9 | grep -qw nc; do
		sleep 0.2
	done
	{ until [ -f go ]; do sleep 0.2; done; cat sent; } | nc -N 127.0.0.1 9 &
	until id=$(sockstat -cqi -p 9 | awk '$7 ~ /:9$/ { print $8 }' | grep .); do
		sleep 0.2
	done
	for algorithm in htcp cubic htcp htcp; do
		atf_check tcpsso -i "${id}" TCP_CONGESTION "${algorithm}"
	done
	instances cc_htcp 1
	touch go
	wait
	atf_check cmp sent received
	instances cc_htcp 0
}

# holds_back filter first rest
holds_back()
{
	[ "$(uname -K)" -ge 1500000 ] ||
	    atf_skip "FreeBSD 14's sockets do not inherit SO_ACCEPTFILTER"
	atf_check "$(atf_get_srcdir)/filter" "$@"
}

module_case accf_data
accf_data()
{
	holds_back dataready '' x
}

module_case accf_dns
accf_dns()
{
	# The length of the query comes first: 0x101 bytes.
	holds_back dnsready "$(printf '\1\1')" "$(jot -s '' -b x 257)"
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
	instances if_em "$(cards)"

	atf_check kldload -n lxfi_harness
	sysctl -n debug.lxfi.cards | tee cards
	for pair in '0 1' '1 0'; do
		set -- ${pair}
		atf_check -o match:"^em$1 may write [1-9].* of em$1" \
		    -o match:"^em$1 may write 0 of .* of em$2" cat cards
	done
}

# pair variable: names two cards that are wired together, from the first's unit.
pair()
{
	unit=$(atf_config_get "$1")
	near=em${unit}
	far=em$((unit + 1))
}

# join near far network: gives them addresses, the second in the jail.
join()
{
	atf_check ifconfig "$1" inet "$3.1/24"
	undo "ifconfig $1 -alias 2>/dev/null || :"
	atf_check jexec peer ifconfig "$2" inet "$3.2/24"
}

# delivers from to address: the first two are jails, or 0 for the host.
delivers()
{
	local from="jexec $1" to="jexec $2"

	${to#jexec 0} nc -dl 9 >received &
	until ${from#jexec 0} nc -Nw 60 "$3" 9 <sent; do
		sleep 0.2
	done
	wait
	atf_check cmp sent received
}

# carries network: to the jail and back.
carries()
{
	atf_check -o ignore -e ignore ping -oi 0.2 -t 60 "$1.2"
	delivers 0 peer "$1.2"
	delivers peer 0 "$1.1"
}

# selector card: its place on the PCI bus.
selector()
{
	sysctl -n "dev.em.${1#em}.%location" | sed 's/.*dbsf=\([^ ]*\).*/\1/'
}

# Attaches a card again, so that it reads its tunables.
reattach()
{
	local place=$(selector "$1")

	atf_check devctl detach "$1"
	atf_check devctl attach "${place}"
}

# All that an administrator does to a card, with traffic after each kind.
administer()
{
	local node=dev.em.${unit} name value

	make_peer
	atf_check ifconfig "${far}" vnet peer
	undo "ifconfig ${far} -vnet peer"
	join "${near}" "${far}" 192.0.2
	carries 192.0.2

	atf_check ifconfig "${near}" mtu 9000 tso lro promisc
	atf_check jexec peer ifconfig "${far}" mtu 9000 -rxcsum -txcsum
	carries 192.0.2

	atf_check ifconfig "${near}.5" create
	undo "ifconfig ${near}.5 destroy 2>/dev/null || :"
	atf_check jexec peer ifconfig "${far}.5" create
	join "${near}.5" "${far}.5" 198.51.100
	carries 198.51.100
	atf_check ifconfig "${near}.5" destroy
	atf_check jexec peer ifconfig "${far}.5" destroy

	# The driver's table has room for 128 groups.
	jot -w "a ${near} 01:00:5e:00:01:%02x" 130 >groups
	atf_check -o ignore mtest <groups
	sed s/^a/d/ groups | atf_check -o ignore mtest
	atf_check ifconfig "${near}" ether 02:00:00:00:00:01 -promisc wol_magic
	atf_check ifconfig "${near}" media 1000baseT mediaopt full-duplex

	atf_check -o ignore sysctl "${node}" "${node}.reg_dump"
	for name in $(sysctl -NW "${node}" | grep -v iflib); do
		case ${name} in
		*.nvm | *.debug | *.rs_dump) value=1 ;;
		*) value=$(sysctl -n "${name}") ;;
		esac
		atf_check -o ignore sysctl "${name}=${value}"
	done
	atf_check devctl suspend "${near}"
	atf_check devctl resume "${near}"
	atf_check ifconfig "${near}" down
	atf_check ifconfig "${near}" up
	atf_check -o ignore jexec peer arp -da
	carries 192.0.2
	reattach "${near}"
}

# Needs "adelie-vm run --device em-pair".
module_case if_em_82540 em_pair if_em
if_em_82540()
{
	pair em_pair
	administer
}

# These two need "--device em-pair-msix".  This one has MSI; see below.
module_case if_em_82574 em_pair_msix if_em
if_em_82574()
{
	pair em_pair_msix
	for card in "${near}" "${far}"; do
		atf_check -o ignore kenv "dev.em.${card#em}.iflib.disable_msix=1"
		reattach "${card}"
		kenv -u "dev.em.${card#em}.iflib.disable_msix"
	done
	administer
}

# mask_link 1 | 0: the last MSI-X vector of each card of the pair.
mask_link()
{
	local card table vectors

	for card in "${near}" "${far}"; do
		table=$(pciconf -r "$(selector "${card}")" 0x1c) ||
		    atf_fail "cannot read where the table of ${card} is"
		vectors=$(sysctl -n "dev.em.${card#em}.iflib.allocated_msix_vectors")
		printf "\\$1\\0\\0\\0" | atf_check dd of=/dev/mem bs=4 status=none \
		    oseek=$((0x${table% } / 4 + vectors * 4 - 1))
	done
}

# With MSI-X, QEMU's 82574 never stops reporting a change of link.  Then, in
# GENERIC too, the link flaps and ifconfig(8) waits for ever for the driver's
# lock.  So the link's vector is masked while the queues' vectors do their work.
module_case if_em_msix em_pair_msix if_em
if_em_msix()
{
	pair em_pair_msix
	reattach "${near}"
	reattach "${far}"
	mask_link 1
	make_peer
	atf_check ifconfig "${far}" vnet peer
	join "${near}" "${far}" 192.0.2
	carries 192.0.2
	mask_link 0
	sleep 1
	mask_link 1
	atf_check -o match:"${near}:rxq. +[1-9]" -o match:"${near}:aq +[1-9]" \
	    vmstat -i
	atf_check ifconfig "${far}" -vnet peer
	reattach "${near}"
	reattach "${far}"
}

module_case if_em_reloaded echo_server if_em
if_em_reloaded()
{
	local address=$(ifconfig -f inet:cidr em0 | awk '$1 == "inet" { print $2 }')
	local count=$(cards)

	atf_check kldunload if_em
	atf_check_equal '' "$(principals if_em)"
	atf_check kldload -n if_em
	instances if_em "${count}"
	atf_check ifconfig em0 inet "${address}"
	atf_check -o ignore -e ignore ping -oi 0.2 -t 60 "${address%.*}.2"
	echoes "$(atf_config_get echo_server)"
}

atf_init_test_cases()
{
	for name in ${cases}; do
		atf_add_test_case ${name}
	done
}
