# SPDX-License-Identifier: BSD-2-Clause
#
# Real modules move under checksummed load, and leave no address behind.  The
# devices are those of "adelie-vm run --device", and the kernel is ADELIE-TEST.
# The disks are known by their serial numbers, so no other is ever written.

. "$(atf_get_srcdir)/common.subr"

POOL=rerand_test_pool

driver_test()
{
	atf_test_case "$1" cleanup
	eval "$1_head() { atf_set timeout 1800; $2; }"
	eval "$1_cleanup() { clean_up; }"
}

clean_up()
{
	[ ! -f pool ] || zpool destroy -f ${POOL}
	umount -f "${PWD}/mnt" 2>/dev/null
	[ ! -s memory_disk ] || mdconfig -d -u "$(cat memory_disk)"
	[ ! -s module ] || kldrerand disable "$(cat module)"
	unload_test_module
}

load()
{
	load_test_module
	[ -f "$(dirname "$(sysctl -n kern.bootfile)")/$1.ko" ] ||
	    atf_skip "$1 is not installed"
	kldload -n "$1" || atf_fail "$1 does not load"
	kldstat -q -n "$1" || atf_skip "$1 is compiled in; use ADELIE-TEST"
	echo "$1" >module
	mkdir mnt
}

# Each round has other data, so that a write which is lost cannot pass.
new_data()
{
	dd if=/dev/random of=sent bs=1m count=2 status=none || atf_fail dd
}

received()
{
	atf_check_equal "$(sha256 <sent)" "$("$@" | sha256)"
}

# The first round runs at the address that the module attached at.
exercise()
{
	"$2"
	find_kept "$1" || atf_fail "an address of $1 stays in the kernel"
	under_load "$1" "$2"
	await_all_freed "$1"
}

find_disk()
{
	for _ in $(jot 100); do
		disk=$(geom disk list | awk -v serial="$1" \
		    '/^Geom name/ { name = $3 } $1 == "ident:" && $2 == serial { print name }')
		[ -z "${disk}" ] || return 0
		sleep 0.1
	done
	atf_skip "no disk has the serial number $1"
}

disk_round()
{
	new_data
	atf_check dd if=sent of="/dev/${disk}" bs=16k status=none
	received dd if="/dev/${disk}" bs=16k count=128 status=none
}

vtnet_round()
{
	new_data
	received sh -c "nc -N -w 60 $(atf_config_get vtnet_echo_server) 7 <sent"
}

driver_test if_vtnet 'atf_set require.config vtnet_echo_server'
if_vtnet_body()
{
	load if_vtnet
	atf_check -o ignore -e ignore service netif start vtnet0
	exercise if_vtnet vtnet_round
}

driver_test nvme :
nvme_body()
{
	load nvme
	find_disk ADELIE-NVME
	exercise nvme disk_round
}

driver_test xhci :
xhci_body()
{
	load xhci
	atf_check kldload -n umass
	find_disk ADELIE-USB
	exercise xhci disk_round
}

# The server sleeps in fusefs, which pins a mapping, so each round has its own.
fusefs_round()
{
	new_data
	atf_check "$(atf_get_srcdir)/fuse_server" "${PWD}/mnt"
	atf_check dd if=sent of=mnt/data bs=16k status=none
	received dd if=mnt/data iflag=direct bs=16k status=none
	atf_check umount "${PWD}/mnt"
}

driver_test fusefs :
fusefs_body()
{
	load fusefs
	exercise fusefs fusefs_round
}

# Mounting again makes the reads come from the disk.
ext2fs_round()
{
	new_data
	atf_check mount -t ext2fs "/dev/$(cat memory_disk)" mnt
	atf_check sh -c 'rm -rf mnt/d && mkdir mnt/d && split -b 64k sent mnt/d/'
	atf_check umount "${PWD}/mnt"
	atf_check mount -r -t ext2fs "/dev/$(cat memory_disk)" mnt
	received cat mnt/d/*
	atf_check umount "${PWD}/mnt"
}

driver_test ext2fs :
ext2fs_body()
{
	load ext2fs
	atf_check -o save:memory_disk mdconfig -s 32m
	"$(atf_get_srcdir)/make_ext2" |
	    dd of="/dev/$(cat memory_disk)" obs=1m status=none
	exercise ext2fs ext2fs_round
}

# The pool caches no data, and checks its own sums too.
zfs_round()
{
	new_data
	atf_check sh -c 'rm -rf mnt/d && mkdir mnt/d && split -b 256k sent mnt/d/'
	atf_check zpool sync ${POOL}
	received cat mnt/d/*
}

# Its threads pin mappings for as long as it is loaded, and so hold addresses.
driver_test zfs 'atf_set require.progs zpool'
zfs_body()
{
	load zfs
	atf_check -o save:memory_disk mdconfig -s 256m
	atf_check kldrerand enable -p 1 zfs
	touch pool
	atf_check zpool create -o cachefile=none -O primarycache=metadata \
	    -m "${PWD}/mnt" ${POOL} "$(cat memory_disk)"
	under_load zfs zfs_round
	atf_check kldrerand enable -p 1 zfs
	atf_check zpool scrub -w ${POOL}
	atf_check -o match:'is healthy' zpool status -x ${POOL}
}

# No emulator has the card.
driver_test if_ena :
if_ena_body()
{
	load if_ena
	atf_check kldrerand enable -p 1 if_ena
	await_moves if_ena 100
	rm module
	atf_check kldunload if_ena
}

atf_init_test_cases()
{
	for name in if_vtnet nvme xhci fusefs ext2fs zfs if_ena; do
		atf_add_test_case ${name}
	done
}
