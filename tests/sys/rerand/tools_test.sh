# SPDX-License-Identifier: BSD-2-Clause
#
# Backtraces, dumps, DTrace and hwpmc name the functions of a module that moves,
# and go on to its callers in the kernel.

. "$(atf_get_srcdir)/common.subr"

# Two movable frames, no wrapper, then the thread's own stack to its end.
SLEEPER='sleep_inside.movable handle_sleep.movable sysctl_root.* amd64_syscall'

moving()
{
	load_test_module
	atf_check kldrerand enable -p "${1:-1}" rerand_test
}

# Leaves the sleeper in a mapping, and with a key, that have been retired.
moved_under_sleeper()
{
	moving
	start_sleeper
	await_moves rerand_test $(($(field rerand_test moves) + 5))
}

# has_frames file pattern: the functions that have an offset, in order, match.
has_frames()
{
	cat "$1"
	grep -oE '[A-Za-z0-9_.]+\+0x' "$1" | sed 's/+0x//' | tr '\n' ' ' |
	    grep -qE "$2" || atf_fail "the frames are not: $2"
}

require_module()
{
	kldload -n "$@" || atf_skip "cannot load $*"
}

require_provider()
{
	command -v dtrace >/dev/null || atf_skip "dtrace(1) is not installed"
	require_module "$1"
}

module_test procstat
procstat_body()
{
	moved_under_sleeper
	procstat -kk ${sleeper} >trace
	has_frames trace "${SLEEPER}"
}

# This is the backtrace that a panic prints: ddb(4)'s, if the kernel has that.
module_test kdb_backtrace
kdb_backtrace_body()
{
	moving
	ask backtrace >/dev/null
	dmesg | tail -n 12 >trace
	has_frames trace 'handle_backtrace.movable sysctl_root.* amd64_syscall'
}

module_test dump
dump_body()
{
	moved_under_sleeper
	echo 0 >minfree
	atf_check -o ignore -e ignore savecore -L .
	atf_check -o save:notes kldrerand dump livecore.0
	sed -n "/pid ${sleeper} /,/^\$/p" notes >trace
	has_frames trace "${SLEEPER}"
	atf_check grep -q '^  rerand_test.ko at 0x.* also at 0x' notes
	atf_check -s exit:1 -e match:'^kldrerand: notes: ' kldrerand dump notes
}

# sleep_inside() is static and has no wrapper; rerand_test_compute() has one.
module_test fbt
fbt_body()
{
	require_provider fbt
	moving
	before=$(field rerand_test moves)
	atf_check -e ignore -o save:out dtrace -q -c "$(atf_get_srcdir)/ask compute 7 2000" -n '
	    fbt:rerand_test:rerand_test_compute:entry /arg0 == 7/ { ins++; @[stack()] = count(); }
	    fbt:rerand_test:rerand_test_compute:return { outs++; last = arg1; }
	    END { printf("%d %d %#x\n", ins, outs, last); }'
	atf_check test "$(field rerand_test moves)" -gt $((before + 10))
	atf_check grep -qx "2000 2000 $(ask compute 7)" out
	has_frames out '^handle_compute.movable sysctl_root.* amd64_syscall'
	atf_check -o match:sleep_inside dtrace -l -n fbt:rerand_test::entry
}

# DTrace's own modules call into rerand(9) from inside a probe.
module_test fbt_leaves_rerand_alone
fbt_leaves_rerand_alone_body()
{
	require_rerand
	require_provider fbt
	atf_check -e ignore -o match:' resettodr ' -o not-match:' rerand_' \
	    dtrace -l -n 'fbt:kernel:re*:entry'
}

module_test sdt
sdt_body()
{
	require_provider sdt
	moving
	atf_check -e ignore -o save:out dtrace -q \
	    -c "$(atf_get_srcdir)/ask compute 7 2000" \
	    -n 'rerand_test:::request { @[stack()] = count(); }'

	# Its guarded call is no tail call, so sdt_probe() keeps a frame.
	# FreeBSD 14 has no such function, and leaves out the probe's own.
	first='sdt_probe handle_compute.movable '
	[ "$(uname -K)" -ge 1500000 ] || first=
	has_frames out "^${first}sysctl_root.* amd64_syscall"
	atf_check grep -qx ' *2000' out
}

module_test profile
profile_body()
{
	require_provider profile
	moving 20
	atf_check -e ignore -o save:out dtrace -q -c "$(atf_get_srcdir)/ask spin 500" -n '
	    profile-97 /arg0 && pid == $target/ { @a[arg0] = count(); @s[stack()] = count(); }
	    END { printa("at %a\n", @a); }'
	has_frames out 'spin.movable handle_spin.movable sysctl_root'
	atf_check grep -q '^at rerand_test.ko`spin.movable' out
}

atf_test_case hwpmc cleanup
hwpmc_head()
{
	atf_set require.progs pmcstat
}
hwpmc_body()
{
	# The log can lose each CPU's last buffer as pmcstat(8) exits, and one of
	# the usual size would hold all of our samples.
	atf_check -o ignore kenv kern.hwpmc.logbuffersize=4
	require_module hwpmc
	atf_check kenv -u kern.hwpmc.logbuffersize

	# hwpmc(4) would raise the count to this, and so take no sample.
	sysctl -n kern.hwpmc.mincount >mincount
	atf_check -o ignore sysctl kern.hwpmc.mincount=1
	moving 20
	atf_check -o ignore -e ignore \
	    pmcstat -n 1 -S CLOCK.HARD -O log "$(atf_get_srcdir)/ask" spin 200
	atf_check kldrerand symbols root
	atf_check -o ignore -e ignore pmcstat -r "${PWD}/root" -R log -G graph
	cat graph
	atf_check -o match:' handle_spin.movable$' -o match:' sysctl_root' \
	    grep -A 2 ' spin.movable @ .*/rerand_test.ko$' graph

	atf_check -s exit:1 -e match:'root: File exists' kldrerand symbols root
}
hwpmc_cleanup()
{
	[ ! -s mincount ] || sysctl kern.hwpmc.mincount="$(cat mincount)"
	unload_test_module
}

atf_init_test_cases()
{
	for name in procstat kdb_backtrace dump fbt fbt_leaves_rerand_alone \
	    sdt profile hwpmc; do
		atf_add_test_case ${name}
	done
}
