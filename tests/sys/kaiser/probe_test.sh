# SPDX-License-Identifier: BSD-2-Clause
#
# The three timing probes of Gruss et al., "KASLR is Dead: Long Live KASLR".
# Each must first find the kernel from a process that root has exempted from
# isolation, and then fail to from an ordinary one.

FOUND=80
CHANCE=40

check_probe()
{
	[ "$(sysctl -n security.kaiser.enabled)" = 1 ] ||
	    atf_skip "security.kaiser.enabled is not 1"
	[ "$(sysctl -n hw.hv_vendor)" != TCGTCGTCGTCG ] ||
	    atf_skip "under emulation, timing proves nothing; tests/outside walks the tables"

	probe="cpuset -l 0 $(atf_get_srcdir)/probe $1"
	exposed=$(proccontrol -m kpti -s disable $probe)
	case $? in
	0) ;;
	3) atf_skip "the processor lacks the instruction" ;;
	*) atf_fail "the probe did not run" ;;
	esac
	isolated=$($probe) || atf_fail "the probe did not run"
	echo "without isolation: $exposed; with it: $isolated"

	[ "$isolated" -le $CHANCE ] ||
	    atf_fail "the probe found the kernel's text, by $isolated in 100"
	[ "$exposed" -ge $FOUND ] ||
	    atf_skip "on this processor, the probe finds nothing even without isolation"
}

atf_test_case double_page_fault
double_page_fault_body()
{
	check_probe fault
}

atf_test_case tsx
tsx_body()
{
	check_probe tsx
}

atf_test_case prefetch
prefetch_body()
{
	check_probe prefetch
}

atf_init_test_cases()
{
	atf_add_test_case double_page_fault
	atf_add_test_case tsx
	atf_add_test_case prefetch
}
