# SPDX-License-Identifier: BSD-2-Clause
#
# What table.py runs in each guest, having set $unit, $runs and $programs.  Each
# line of output is a workload's name and one run's figures.  The only disk that
# is written, apart from the root, is adelie-vm's empty one.

meter="$programs/meter $unit"
echo_server=10.0.2.100
tree=/usr/include/sys

# once NAME COMMAND
once()
{
	printf '%s ' "$1"
	$meter sh -ec "$2"
}

# repeat NAME COMMAND [TIDY]: the first run fills the caches, and is left out.
repeat()
{
	sh -ec "$2; ${3:-:}" >/dev/null
	for _ in $(jot "$runs"); do
		once "$1" "$2"
		sh -ec "${3:-:}"
	done
}

# files NAME MOUNT UNMOUNT: unpack a source tree; mount anew; read it; remove it.
files()
{
	repeat "$1" "$2; tar -xf /tmp/tree.tar -C /mnt; $3
	    $2; find /mnt/sys -type f -exec cat {} +; rm -r /mnt/sys; $3"
}

# stream NAME ADDRESS...: send a file to a listener in the same machine.
stream()
{
	name=$1
	shift
	nc -dlk "$@" >/dev/null &
	sleep 1
	repeat "$name" "nc -N $* <stream"
	kill $!
}

printf 'boot '
$meter
echo "tsc-hertz $(sysctl -n machdep.tsc_freq)"
echo "kernel-file $(stat -f %z "$(sysctl -n kern.bootfile)")"
echo "kernel-loaded $(($(kldstat -i 1 | awk 'END { print "0x" $4 }')))"
[ -c /dev/nvme0 ] || kldload nvme
if [ -n "$(sysctl -qn kern.features.rerand)" ]; then
	kldrerand enable if_em
fi
echo "memory $(($(sysctl -n hw.realmem) - $(sysctl -n hw.pagesize) *
    ($(sysctl -n vm.stats.vm.v_page_count) -
    $(sysctl -n vm.stats.vm.v_wire_count))))"

for _ in $(jot "$runs"); do
	"$programs/syscalls"
done

cd /tmp
tar -cf tree.tar -C "${tree%/*}" $(cd "${tree%/*}" && ls sys/[a-m]*.h)
cat tree.tar tree.tar tree.tar >stream

repeat http "$programs/web 100"
repeat tcp "[ \$(nc -N $echo_server 7 <stream | wc -c) = $(stat -f %z stream) ]"
repeat udp "$programs/udp $echo_server"

# Each target is a few short processes, as a compiler's passes are.
mkdir build
cat >build/Makefile <<'END'
OBJECTS!=	cd ${TREE} && ls s[a-f]*.h | sed 's/h$$/o/'
.PATH: ${TREE}
.SUFFIXES: .h .o
.h.o:
	sed -e '/^#/d' -e 's,/\*.*\*/,,' ${.IMPSRC} >${.PREFIX}.i
	awk '{ for (i = 1; i <= NF; i++) print $$i }' ${.PREFIX}.i | \
	    sort | uniq -c >${.TARGET}
	rm ${.PREFIX}.i
all: ${OBJECTS}
	tar -czf program.tgz ${OBJECTS}
END
repeat build "make -C build -j4 TREE=$tree" "rm build/*.o"

until disk=$(geom disk list | awk '$2 == "Name:" { name = $3 }
    $2 == "ADELIE-NVME" { print "/dev/" name; found = 1 } END { exit !found }'); do
	sleep 1
done
newfs -U "$disk" >/dev/null
files ufs "mount $disk /mnt" "umount /mnt"
mount "$disk" /mnt
repeat sqlite "$programs/shop /mnt/shop.db" "rm /mnt/shop.db"
umount /mnt

repeat raw "dd if=$disk of=/dev/null bs=4k count=2000 status=none"
repeat tmpfs "mount -t tmpfs none /mnt; tar -xf /tmp/tree.tar -C /mnt
    find /mnt/sys -type f -exec cat {} +; rm -r /mnt/sys; umount /mnt"
repeat walk "ls -lR /usr/include"
stream local -U /tmp/socket
stream tcp6 ::1 7007

repeat kldload-nullfs "kldload nullfs" "kldunload nullfs"
once kldload-zfs "kldload zfs"
repeat kldload-beside-zfs "kldload nullfs" "kldunload nullfs"

zpool create -f -o cachefile=none -m legacy bench "$disk"
files zfs "mount -t zfs bench /mnt" "zpool sync bench; umount /mnt"
