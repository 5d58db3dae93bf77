# SPDX-License-Identifier: BSD-2-Clause
#
# kldcheck(8), on the running kernel and the modules that cfi_test loads.

FOREIGN="cfi_test_foreign.ko: built without cfi-tables"
STRANGER="cfi_test_stranger.ko: built for another kernel"

setup()
{
	sysctl -q kern.features.cfi_tables >/dev/null ||
	    atf_skip 'the kernel has no "options CFI_TABLES"'
	command -v kldcheck >/dev/null || atf_skip "kldcheck is not installed"
	kernel=$(dirname "$(sysctl -n kern.bootfile)")
	: >loader.conf
	: >rc.conf
}

# expect STATUS [ATF-CHECK-OPTION...]
expect()
{
	status=$1
	shift
	atf_check -s "exit:$status" "$@" \
	    kldcheck -k "$kernel" -l loader.conf -r rc.conf
}

atf_test_case agrees_with_kernel
agrees_with_kernel_body()
{
	setup
	for module in cfi_test_foreign cfi_test_stranger; do
		atf_check -s exit:1 -o match:"refuse 1 of 1" \
		    kldcheck -k "$kernel" $module
		atf_check -s exit:1 -e ignore kldload $module
	done
	atf_check -o match:"refuse 0 of 1" kldcheck -k "$kernel" cfi_test
	atf_check kldload cfi_test
	atf_check kldunload cfi_test
}

atf_test_case loader_syntax
loader_syntax_body()
{
	setup
	printf '%s\r\n' '# cfi_test_peer_load="YES"' '' \
	    '  cfi_test_foreign_load = "yEs"  # café' \
	    'other_load=Yes' 'other_name="cfi_test_stranger"' \
	    'cfi_test_load="YES"' 'cfi_test_peer_load="YES"' \
	    'cfi_test_peer_load="NO"' 'data_load="YES"' 'data_type="mfs_root"' \
	    'drm_load="YES"' 'module_blacklist="a,drm b"' >loader.conf
	expect 1 -o match:"^loader.conf:3: .*$FOREIGN" \
	    -o match:"^loader.conf:4: .*$STRANGER" -o match:"refuse 2 of 3"
}

atf_test_case more_files_and_module_path
more_files_and_module_path_body()
{
	setup
	mkdir d "my modules"
	cp "$kernel/cfi_test_foreign.ko" "my modules/mine.ko"
	cp "$kernel/cfi_test_foreign.ko" "my modules/cfi_test.ko"
	cat >loader.conf <<-'END'
	base="my"
	module_path="/nowhere"
	loader_conf_files="missing second loader.conf"
	loader_conf_dirs="d"
	local_loader_conf_files="local"
	END
	echo 'module_path="${module_path};$base modules"' >second
	printf '%s_load=YES\n' mine cfi_test cfi_test_stranger >d/a.conf
	echo 'cfi_test_stranger_load=NO' >local
	expect 1 -o match:"^d/a.conf:1: my modules/mine.ko: built without" \
	    -o match:"refuse 1 of 2"
}

atf_test_case kld_list
kld_list_body()
{
	setup
	cat >rc.conf <<-END
	echo noise
	kld_list='cfi_test cfi_test_foreign.ko'
	kld_list="\$kld_list $kernel/cfi_test_stranger.ko" # by its path
	END
	expect 1 -o match:"^kld_list: .*$FOREIGN" \
	    -o match:"^kld_list: .*$STRANGER" -o match:"refuse 2 of 3" \
	    -e inline:"noise\n"
}

atf_test_case admitted
admitted_body()
{
	setup
	echo 'kld_list="cfi_test_foreign cfi_test_mixed cfi_test_stranger"' >rc.conf
	echo 'security.cfi.admit="cfi_test cfi_test_foreigner"' >loader.conf
	expect 1 -o match:"$FOREIGN" -o match:"refuse 3 of 3" \
	    -o match:"cfi_test_mixed.ko: links code built without cfi-tables"

	echo 'security.cfi.admit="cfi_test_foreign cfi_test_mixed.ko,cfi_test_stranger"' \
	    >loader.conf
	expect 1 -o match:"cfi_test_foreign.ko: admitted" \
	    -o match:"cfi_test_mixed.ko: admitted" -o match:"$STRANGER" \
	    -o match:"refuse 1 of 3"
}

atf_test_case bad_input
bad_input_body()
{
	setup
	printf '%s\n' 'cfi_test_foreign_load="YES' 'absent_load=YES' >loader.conf
	expect 0 -o match:"refuse 0 of 0" -e match:"loader.conf:1: malformed" \
	    -e match:"absent: no file"

	head -c 200 "$kernel/cfi_test.ko" >cut.ko
	atf_check -s exit:1 -o match:"rc.conf: not a module" \
	    -o match:"refuse 2 of 2" kldcheck -k "$kernel" ./cut.ko ./rc.conf
	atf_check -s exit:2 -e match:"absent: not found" kldcheck absent
	atf_check -s exit:2 -e match:"/boot/absent/kernel: No such" \
	    kldcheck -k absent

	echo 'kld_list="open' >rc.conf
	expect 2 -e match:"the shell cannot read rc.conf"
	rm loader.conf
	expect 2 -e match:"loader.conf: No such"
}

atf_init_test_cases()
{
	atf_add_test_case agrees_with_kernel
	atf_add_test_case loader_syntax
	atf_add_test_case more_files_and_module_path
	atf_add_test_case kld_list
	atf_add_test_case admitted
	atf_add_test_case bad_input
}
