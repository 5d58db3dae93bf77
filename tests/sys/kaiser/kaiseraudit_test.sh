# SPDX-License-Identifier: BSD-2-Clause
#
# kaiseraudit(8).

require_enabled()
{
	[ "$(sysctl -n security.kaiser.enabled)" = 1 ] ||
	    atf_skip "security.kaiser.enabled is not 1"
	PATH=$PATH:/usr/sbin:/usr/local/sbin
}

atf_test_case lists
lists_body()
{
	require_enabled
	atf_check -o match:' r-xg- text ' -o match:' rw--- pcpu ' \
	    -o not-match:unexpected kaiseraudit
	atf_check -o match:'^pid 1$' -o match:"^pid $$\$" kaiseraudit 1 $$
	atf_check -o match:'"kind":"idt"' -o match:'"text-bytes":[0-9]+' \
	    kaiseraudit --libxo json
	atf_check -o match:'^0 bytes' kaiseraudit 0
}

atf_test_case exempt
exempt_body()
{
	require_enabled
	atf_check -s exit:1 -o match:'not isolated' \
	    proccontrol -m kpti -s disable kaiseraudit
}

atf_test_case refusals
refusals_body()
{
	require_enabled
	atf_check -s exit:2 -e match:'not a process ID' kaiseraudit 1 init
	atf_check -s exit:2 -o match:'^pid 1$' -e match:'No such process' \
	    kaiseraudit 999999 1
	atf_check -s not-exit:0 -e match:'only root' \
	    chroot -u nobody / "$(command -v kaiseraudit)"
	atf_check -s not-exit:0 -e match:'only root' \
	    jail -qc path=/ command="$(command -v kaiseraudit)"
	atf_check -s not-exit:0 -e match:'not permitted' \
	    chroot -u nobody / proccontrol -m kpti -s disable true
}

atf_init_test_cases()
{
	atf_add_test_case lists
	atf_add_test_case exempt
	atf_add_test_case refusals
}
