# SPDX-License-Identifier: BSD-2-Clause
#
# Another module may call an isolated one only through a gate.

. "$(atf_get_srcdir)/common.subr"

unload()
{
	kldunload lxfi_importer lxfi_ungated lxfi_exporter 2>/dev/null || :
}

atf_test_case declared cleanup
declared_body()
{
	require_lxfi
	before=$(violations)
	atf_check kldload lxfi_importer
	atf_check test -n "$(principals lxfi_exporter)"
	atf_check -o inline:'42\n' sysctl -n debug.lxfi_imported
	atf_check_equal "${before}" "$(violations)"
}
declared_cleanup()
{
	unload
}

atf_test_case undeclared cleanup
undeclared_body()
{
	require_lxfi
	atf_check -s exit:1 -e ignore kldload lxfi_ungated
	atf_check -o match:'lxfi_ungated.ko uses exporter_undeclared, which has no gate' \
	    -x 'dmesg | tail'
	atf_check -s exit:1 kldstat -qn lxfi_ungated
}
undeclared_cleanup()
{
	unload
}

atf_init_test_cases()
{
	atf_add_test_case declared
	atf_add_test_case undeclared
}
