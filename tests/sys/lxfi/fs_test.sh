# SPDX-License-Identifier: BSD-2-Clause
#
# FreeBSD's file systems do their work isolated, each mount as a principal of its
# own, with no violation.  The module must be in LXFI_MODULES.

. "$(atf_get_srcdir)/common.subr"

# fs_case name module
fs_case()
{
	atf_test_case "$1" cleanup
	eval "$1_head() { atf_set timeout 300; }"
	eval "$1_body() { begin $2; $1; finish; }"
	eval "$1_cleanup() { tidy 2>/dev/null || :; }"
	cases="${cases} $1"
}

begin()
{
	require_lxfi
	module=$1
	before=$(violations)
	if ! kldstat -qm "${module}"; then
		atf_check kldload "${module}"
		echo "${module}" >loaded
	fi
	[ -n "$(principals "${module}")" ] ||
	    atf_skip "${module} is not in LXFI_MODULES"

	# The system may have mounts of its own, which come last.
	others=$(mount -t "${module}" | wc -l)
	instances "${module}" "${others}"
	principals "${module}" | grep shared >shared
	mkdir one two
}

tidy()
{
	umount -f one two
	for disk in $(cat disks); do
		mdconfig -du "${disk}"
	done
	kldunload $(cat loaded)
}

# Nothing is left of a mount that has gone, or of the module once it is unloaded.
finish()
{
	instances "${module}" "${others}"
	principals "${module}" | grep shared | tee shared.after
	atf_check cmp shared shared.after
	atf_check awk '$3 > 1024' shared
	if [ -f loaded ]; then
		atf_check kldunload "${module}"
		atf_check_equal "" "$(principals "${module}")"
	fi
	atf_check_equal "${before}" "$(violations)"
}

# attach image: prints its device.
attach()
{
	echo "/dev/$(mdconfig -f "$1" | tee -a disks)"
}

# What the newest mount may write.
bytes()
{
	principals "${module}" | awk '$2 == "instance" { print $4; exit }'
}

# may_write most: the newest mount may write no more than that.
may_write()
{
	principals "${module}"
	atf_check test "$(bytes)" -gt 0 -a "$(bytes)" -le "$1"
}

# reclaim file: the newest mount loses its node with the vnode.
reclaim()
{
	local held=$(bytes)

	atf_check -o ignore sysctl debug.try_reclaim_vnode="$1"
	atf_check test "$(bytes)" -lt "${held}"
}

# A tree of 47 names.  Its one directory of 40 takes more than a block.
make_tree()
{
	mkdir -p "$1/deep/er" "$1/many"
	head -c 600000 /boot/kernel/kernel >"$1/large"
	: >"$1/empty"
	echo "$1" >"$1/deep/er/A long name, in Both cases.txt"
	cp /bin/echo "$1/echo"
	for n in $(jot 40); do
		echo "$1 ${n}" >"$1/many/file-number-${n}"
	done
}

# same_tree source mount: by read(2), by mmap(2) and by running a program.
same_tree()
{
	atf_check -o inline:"$2\n" "$2/echo" "$2"
	atf_check cmp "$1/large" "$2/large"
	atf_check diff -r --no-dereference "$1" "$2"
	atf_check_equal "$(sha256 <"$1/large")" \
	    "$(sha256 <"$2/deep/er/../../many/./../large")"
	atf_check -s exit:1 -e match:'No such file' cat "$2/many/absent"
	atf_check -o match:'^255$' getconf NAME_MAX "$2"
	atf_check -o match:'^1024$' getconf PATH_MAX "$2"

	# FreeBSD 14's cd9660 overruns the handle, which is rightly a violation.
	[ "${module}" != cd9660 ] || [ "$(uname -K)" -ge 1500000 ] || return 0
	atf_check -o inline:'600000\n' "$(atf_get_srcdir)/by_handle" "$2/large"
}

fs_case cd9660_two_discs cd9660
cd9660_two_discs()
{
	for disc in one two; do
		make_tree ${disc}.in
		ln -s deep/er/../../large ${disc}.in/link
		atf_check makefs -t cd9660 -o rockridge ${disc}.iso ${disc}.in
		atf_check mount -t cd9660 "$(attach ${disc}.iso)" ${disc}
	done
	instances cd9660 $((others + 2))
	may_write 512
	for disc in one two; do
		same_tree ${disc}.in ${disc}
		atf_check -o inline:'deep/er/../../large\n' readlink ${disc}/link
		atf_check cmp ${disc}.in/large ${disc}/link
		atf_check -s exit:1 -e match:Read-only touch ${disc}/large
	done
	atf_check -o match:one df one

	# A node of 144 bytes for each name, and none of the disc's blocks.
	may_write $((512 + 49 * 144))
	reclaim two/large
	atf_check cmp two.in/large two/large
	atf_check umount one
	instances cd9660 $((others + 1))
	same_tree two.in two
	atf_check umount two
}

fs_case cd9660_options cd9660
cd9660_options()
{
	make_tree in
	mkfifo in/pipe
	atf_check makefs -t cd9660 -o rockridge disc.iso in
	disk=$(attach disc.iso)
	atf_check mount_cd9660 -r -U 7 -G 8 -m 444 -o noclusterr "${disk}" one
	atf_check -o inline:'7 8 444\n' stat -f '%u %g %Lp' one/large
	atf_check_equal "$(sha256 <in/large)" "$(sha256 <one/large)"
	atf_check -o match:large ls one
	atf_check umount one

	atf_check mount -t cd9660 "${disk}" one
	atf_check mount -u -t cd9660 "${disk}" one
	echo through >one/pipe &
	atf_check -o inline:'through\n' cat one/pipe
	atf_check umount one
}

# The kernel converts UTF-8 by itself, and needs no tables from iconv(3).
# FreeBSD 15.0 never lets the converter unload, so these cases run late.
use_iconv()
{
	rm -f loaded
	atf_check kldload -n "${module}_iconv"
}

# mount_cd9660(8) would want those tables, so this also covers mount(2).
fs_case cd9660_with_iconv cd9660
cd9660_with_iconv()
{
	use_iconv
	make_tree in
	atf_check makefs -t cd9660 disc.iso in
	atf_check "$(atf_get_srcdir)/old_mount" "$(attach disc.iso)" one
	atf_check cmp in/large one/large
	atf_check umount one
}

# An open file outlives its mount.
forced_unmount()
{
	exec 3<one/large
	atf_check -o ignore dd bs=4k count=1 status=none <&3
	atf_check -s exit:1 -e match:busy umount one
	atf_check umount -f one
	atf_check -s exit:1 -e not-empty dd bs=4k count=1 status=none <&3
	instances "${module}" "${others}"
	exec 3<&-
}

fs_case cd9660_forced_unmount cd9660
cd9660_forced_unmount()
{
	make_tree in
	atf_check makefs -t cd9660 -o rockridge disc.iso in
	atf_check mount -t cd9660 "$(attach disc.iso)" one
	forced_unmount
}

fs_case cd9660_failed_mounts cd9660
cd9660_failed_mounts()
{
	failed_mounts
}

failed_mounts()
{
	truncate -s 1m blank
	for source in "$(attach blank)" "${PWD}/blank" /dev/null /dev/absent; do
		atf_check -s exit:1 -e not-empty mount -t "${module}" "${source}" one
	done
}

# new_fat name kilobytes bits: makes and mounts one, and sets disk.
new_fat()
{
	truncate -s "$2k" "$1.img"
	disk=$(attach "$1.img")
	atf_check -o ignore -e ignore newfs_msdos -F "$3" -c 1 "${disk}"
	atf_check mount -t msdosfs "${disk}" "$1"
}

fs_case msdosfs_two_disks msdosfs
msdosfs_two_disks()
{
	new_fat one 34000 32
	first=${disk}
	new_fat two 2000 12
	instances msdosfs $((others + 2))

	# The mount, and a bit for each cluster.
	may_write 1024
	for volume in one two; do
		make_tree ${volume}.in
		atf_check cp -R ${volume}.in/ ${volume}
		for top in ${volume} ${volume}.in; do
			atf_check mv ${top}/many/file-number-1 ${top}/many/file-number-2
			atf_check mkdir ${top}/new ${top}/gone
			atf_check mv ${top}/new ${top}/deep
			atf_check rmdir ${top}/gone
			atf_check rm ${top}/many/file-number-3
			atf_check truncate -s 3 ${top}/many/file-number-4
			atf_check truncate -s 5000 ${top}/many/file-number-5
			echo more >>${top}/many/file-number-6
			atf_check fsync ${top}/many/file-number-6
			atf_check "$(atf_get_srcdir)/map_write" ${top}/large mapped
			atf_check touch -t 200102030405 ${top}/empty
		done
		atf_check -s exit:1 -e match:'not supported' ln -s a ${volume}/link
	done
	atf_check mv one/empty two/moved
	atf_check mv two/moved one/empty
	sync

	# A node of 208 bytes for each name, and none of the disk's blocks.
	may_write $((1024 + 49 * 208))
	reclaim two/large
	atf_check umount one two
	instances msdosfs "${others}"

	# All of it has reached the disks.
	for pair in "one ${first}" "two ${disk}"; do
		set -- ${pair}
		atf_check -o not-match:'\? no' fsck_msdosfs -fn "$2"
		atf_check mount -r -t msdosfs "$2" "$1"
		same_tree "$1.in" "$1"
		atf_check umount "$1"
	done
}

fs_case msdosfs_full_disk msdosfs
msdosfs_full_disk()
{
	new_fat one 2200 16
	atf_check -s exit:1 -e match:'No space' \
	    dd if=/boot/kernel/kernel of=one/large bs=64k
	atf_check rm one/large
	echo first >one/file
	atf_check mount -u -o ro "${PWD}/one"
	atf_check -s exit:1 -e match:Read-only touch one/file
	atf_check mount -u -o rw,sync "${PWD}/one"
	echo second >>one/file
	atf_check umount one
	atf_check -o not-match:'\? no' fsck_msdosfs -fn "${disk}"
	atf_check mount -t msdosfs "${disk}" one
	atf_check -o inline:'first\nsecond\n' cat one/file
	atf_check umount one
}

# FreeBSD answers a directory that holds itself by remounting, from a task.
fs_case msdosfs_corruption msdosfs
msdosfs_corruption()
{
	new_fat one 2200 16
	atf_check mkdir -p one/OUTER/INNER
	atf_check umount one

	# An entry's cluster is at byte 26, and "." is two entries before this.
	at=$(grep -abo 'INNER   ' one.img | cut -d : -f 1)
	atf_check dd if=one.img of=one.img bs=1 count=2 conv=notrunc status=none \
	    skip=$((at + 26 - 64)) seek=$((at + 26))
	atf_check mount -t msdosfs "${disk}" one
	atf_check -s exit:1 -e match:'Bad file' ls one/OUTER/INNER
	atf_check -r 20:500 -s exit:1 -e match:Read-only touch one/file
	atf_check umount one
}

fs_case msdosfs_with_iconv msdosfs
msdosfs_with_iconv()
{
	new_fat one 2200 16
	echo found >"one/A long name, $(printf '\351')"
	atf_check umount one
	use_iconv
	atf_check mount_msdosfs -o ro -o kiconv -o cs_local=UTF-8 \
	    -o cs_win=UTF-16BE -o cs_dos=UTF-16BE "${disk}" one
	atf_check -o inline:'found\n' cat "one/A long name, $(printf '\303\251')"
	atf_check umount one
}

fs_case msdosfs_forced_unmount msdosfs
msdosfs_forced_unmount()
{
	new_fat one 2200 16
	head -c 100000 /boot/kernel/kernel >one/large
	forced_unmount
}

fs_case msdosfs_failed_mounts msdosfs
msdosfs_failed_mounts()
{
	failed_mounts
}

atf_init_test_cases()
{
	for name in ${cases}; do
		atf_add_test_case ${name}
	done
}
