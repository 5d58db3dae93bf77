# SPDX-License-Identifier: BSD-2-Clause
#
# What only FreeBSD can show; tests/kruiserd has the rest.  Kyua ends the
# processes that a test leaves behind.

# guest FILE ORDER...: a guest of 16 MiB that obeys, and goes on beating.
guest()
{
	local file=$1

	shift
	{ printf '%s\n' "$@"; sleep 300; } |
	    "$(atf_get_srcdir)/puppet" "${file}" 16 16 >/dev/null &
	guest=$!
}

# await COUNT PATTERN FILE
await()
{
	for _ in $(seq 300); do
		[ "$(grep -cs -- "$2" "$3")" != "$1" ] || return 0
		sleep 0.2
	done
	cat "$3"
	atf_fail "$3 does not have $1 of $2"
}

atf_test_case confined
confined_head()
{
	atf_set descr "The scanner has no rights, and a command still runs"
	atf_set require.progs kruiserd
}
confined_body()
{
	printf '#!/bin/sh\necho "$@" "$KRUISER_ZONE" >>ran\n' >on-alarm
	chmod +x on-alarm
	kruiserd -n -j events -x on-alarm a=memory &
	keeper=$!
	guest memory "boot 2" "add 7 64 sample" "overflow 7 0"
	await 1 '^a overflow sample$' ran

	scanner=$(pgrep -P ${keeper} kruiserd)
	atf_check -o match:C ps -o state= -p "${scanner}"
	procstat -v "${scanner}" | awk '/\/memory$/ { print $4 }' >protection
	atf_check -o inline:'r--\n' cat protection
	procstat -h -fC "${scanner}" | awk '$3 ~ /^[0-9]+$/' >descriptors
	atf_check -o not-match:'mmap|lookup|ioctl|memory' cat descriptors
	# The scanner is given this descriptor.
	procstat -h -fC ${keeper} | grep '/memory *$' >offered
	atf_check -o match:' rd,se,mm,fs,prd,mmr,re ' cat offered
	kill ${keeper}
	wait ${keeper} || atf_fail "kruiserd exited with $?"
	await 1 '"unwatched"' events
}

atf_test_case truncated
truncated_head()
{
	atf_set descr "A fault on a shortened file is survived"
	atf_set require.progs kruiserd
}
truncated_body()
{
	kruiserd -n -j events a=memory &
	guest memory "boot 2"
	await 1 '"watching"' events
	kill -STOP ${guest}
	truncate -s 0 memory
	await 1 'cut short' events
	guest memory "boot 4" "add 7 64 sample" "overflow 7 0"
	await 1 '"overflow"' events
}

atf_test_case libvmmapi
libvmmapi_head()
{
	atf_set descr "A machine's RAM, and only that, is read; also once remade"
}
libvmmapi_body()
{
	"$(atf_get_srcdir)/kruiserd_mock_vmm" -n -j events web &
	guest web "boot 12" "add 7 64 low" "add 4000 64 high" \
	    "add 2100 64 rom" "overflow 7 0" "overflow 4000 0"
	await 2 '"overflow"' events
	await 1 'page 0x834000: its entry is impossible' events
	rm web
	await 1 '"unwatched"' events
	guest web "boot 2" "add 7 64 low" "overflow 7 0"
	await 3 '"overflow"' events
}

atf_init_test_cases()
{
	atf_add_test_case confined
	atf_add_test_case truncated
	atf_add_test_case libvmmapi
}
