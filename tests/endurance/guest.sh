# SPDX-License-Identifier: BSD-2-Clause
#
# usage: guest.sh PHASES SECONDS PERIOD MODULES SUITES
#
# The guest's half of endure.py.  In each phase all the workers repeat a checked
# round for SECONDS; then the machine settles, and is measured.  Each line of
# output is a kind and its values, which endure.py judges.  This formats nda0.

set -eu
phases=$1 seconds=$2 period=$3 modules=$4 suites=$5

WORKERS="network disk modules memory suites"
# How long a round may outlast both its phase and Kyua's latest case.
PATIENCE=900
# Each run would leave a log.
KYUA="kyua --logfile=/dev/null"
work=/var/tmp/endurance

network_round()
{
	nc -N 10.0.2.100 7 <$work/sample | cmp - $work/sample
	ping -qf -c 200 127.0.0.1
}

# Unmounting makes the second reading come from the disk.
disk_round()
{
	newfs -U /dev/nda0p2
	mount /dev/nda0p2 $work/disk
	tar -cf - -C / bin etc/rc.d | tar -xf - -C $work/disk
	umount $work/disk
	mount /dev/nda0p2 $work/disk
	diff -r /bin $work/disk/bin
	diff -r /etc/rc.d $work/disk/etc/rc.d
	umount $work/disk
	dd if=$work/sample of=$work/copy conv=fsync
	cmp $work/sample $work/copy
	rm $work/copy
}

use_module()
{
	case $1 in
	nullfs)
		mount -t nullfs /bin $work/mount
		cmp /bin/sh $work/mount/sh
		umount $work/mount
		;;
	fdescfs)
		mount -t fdescfs none $work/mount
		[ "$(echo text | cat $work/mount/0)" = text ]
		umount $work/mount
		;;
	geom_zero)
		dd if=/dev/gzero of=/dev/null bs=64k count=64
		;;
	if_disc)
		ifconfig disc0 create inet 192.0.2.1/24
		ifconfig disc0 destroy
		;;
	esac
}

# Some of FreeBSD's tests load and use a module too, so the workers take turns.
claim()
{
	until mkdir "$work/claims/$1" 2>/dev/null; do
		sleep 1
	done
}

# A device that was just closed may be busy with GEOM's tasting.
unload_and_release()
{
	tries=0
	while kldstat -qn "$1" && ! kldunload "$1"; do
		[ $((tries += 1)) -lt 12 ]
		sleep 5
	done
	rmdir "$work/claims/$1"
}

modules_round()
{
	for module in $modules; do
		claim "$module"
		kldload "$module"
		use_module "$module"
		unload_and_release "$module"
	done
}

# More than is free, so that the page daemon runs and the allocators give back.
memory_round()
{
	pages=$(sysctl -n vm.stats.vm.v_free_count)
	dd if=/dev/zero of=/dev/null bs=$((pages * 4096 + (48 << 20))) count=1
	sysctl debug.vm_lowmem=1
	sleep 2
}

# Those of the modules that a test program names.
modules_of()
{
	for module in $modules; do
		if (cd /usr/tests/sys/$suite && grep -qF "$module" "$@"); then
			echo "$module"
		fi
	done
}

# A plain program's reason is only its status, so its last complaint is added.
list_cases()
{
	sed -nE 's/^([^ ]+) +-> +([a-z_]+):? *(.*)/\1 \2 \3/p' $work/kyua |
	    while read -r id result reason; do
		case $result in
		failed | broken)
			reason="$reason $($KYUA report --verbose -r $work/results "$id" |
			    sed -n '/^Standard error:/,/^===> /p' | sed '1d; $d' |
			    grep . | tail -n 1)"
			;;
		esac
		printf 'case %s %s %s\n' "$result" "$suite/$id" "$reason"
	done
}

# A few cases fail on any kernel under such load, so failures are only listed.
suites_round()
{
	read -r next <$work/next
	echo $((next % $(wc -l <$work/batches) + 1)) >$work/next
	set -- $(sed -n "${next}p" $work/batches)
	suite=$1
	shift
	shared=$(modules_of $(printf '%s\n' "$@" | sed 's/:.*//'))
	for module in $shared; do
		claim "$module"
		# A jail cannot load it, and libjail will not do so a second time.
		kldload "$module"
	done
	$KYUA test -k /usr/tests/sys/$suite/Kyuafile -r $work/results "$@" \
	    >$work/kyua || :
	for module in $shared; do
		# A case that timed out may have left its mounts.
		umount -Af -t "$module"
		unload_and_release "$module"
	done
	list_cases >>$work/cases
	rm $work/results
}

# Testing a round's status would turn off "set -e" within it.
worker()
{
	name=$1 rounds=0
	trap 'echo "worker $name $rounds $?" >$work/$name.done
	    [ -e $work/stop ] || echo $name >>$work/ended' EXIT
	until [ $rounds -gt 0 ] && [ -e $work/stop ]; do
		"${name}_round" >$work/$name.log 2>&1
		rounds=$((rounds + 1))
	done
}

# Only a worker that has failed ends before it is told to.
await_phase()
{
	end=$(($(date +%s) + seconds))
	until [ "$(date +%s)" -ge $end ] || [ -e $work/ended ]; do
		sleep 5
	done
	touch $work/stop
}

# Kyua gives each case five minutes, and a batch may have several that need them.
is_patient()
{
	[ -n "$(find $work/stop $work/kyua -mtime -${PATIENCE}s)" ]
}

await_workers()
{
	for name in $(cat $work/ended 2>/dev/null) $WORKERS; do
		while [ ! -s $work/$name.done ] && is_patient; do
			sleep 2
		done
		if ! grep -qs ' 0$' $work/$name.done; then
			echo "The $name worker failed or is stuck. Its last round:"
			cat $work/$name.log
			procstat -kka | grep -v 'ithread_loop\|taskqueue'
			exit 1
		fi >&2
		cat $work/$name.done
	done
	wait
	rm $work/*.done $work/stop
}

settle()
{
	for pass in 1 2 3; do
		sync
		sleep 2
		sysctl debug.vm_lowmem=1 debug.uma_reclaim=2 >/dev/null
	done
}

measure()
{
	echo "sysctl $(sysctl -ie security.cfi.violations security.lxfi.violations \
	    security.kruiser.findings security.kruiser.lost \
	    security.cfi.table_bytes vm.stats.vm.v_wire_count vfs.bufspace \
	    vm.stats.vm.v_pdwakeups | tr '\n' ' ')"
	echo "malloc $(vmstat -m --libxo json)"
	echo "zones $(vmstat -z --libxo json)"
	echo "rerand $(kldrerand status --libxo json)"
}

for switch in cfi.enforce kaiser.enabled kruiser.enabled lxfi.enforce; do
	[ "$(sysctl -n security.$switch)" = 1 ] ||
	    { echo "security.$switch is not on" >&2; exit 1; }
done
echo "kernel $(uname -i) $(sysctl -N kern.features |
    sed -nE 's/^kern\.features\.(cfi_.*|rerand|kaiser|kruiser|lxfi)$/\1/p' | xargs)"

# Slow swapping on a busy host is no reason to kill a process.
sysctl vm.pfault_oom_attempts=-1 vm.pageout_oom_seq=120 >/dev/null
mkdir -p $work/claims $work/disk $work/mount
kldrerand enable -a -p "$period"
[ -c /dev/nvme0 ] || kldload nvme
until [ -e /dev/nda0 ]; do
	sleep 1
done
geom disk list nda0 | grep -q ADELIE-NVME
{
	gpart create -s gpt nda0
	gpart add -t freebsd-swap -s 200m nda0
	gpart add -t freebsd-ufs nda0
	swapon /dev/nda0p1
} >/dev/null
dd if=/dev/random of=$work/sample bs=64k count=8 status=none
for suite in $suites; do
	$KYUA list -k /usr/tests/sys/$suite/Kyuafile >$work/all
	xargs -n 8 echo $suite <$work/all
done >$work/batches
echo 1 >$work/next
: >$work/kyua

for phase in $(seq "$phases"); do
	echo "phase $phase"
	: >$work/cases
	for name in $WORKERS; do
		worker $name &
	done
	await_phase
	await_workers
	cat $work/cases
	settle
	measure
done
