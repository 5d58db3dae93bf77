# SPDX-License-Identifier: BSD-2-Clause
#
# FreeBSD's sound drivers play and record isolated, with no violation.  They
# need "adelie-vm run --device ac97 --device es1370", and must be modules.

. "$(atf_get_srcdir)/common.subr"

# sound_case module chip
sound_case()
{
	atf_test_case "$1" cleanup
	eval "$1_body() { begin $1 '$2'; $1; finish $1; }"
	eval "$1_cleanup() { sh undo 2>/dev/null; kldunload $1 || :; } 2>/dev/null"
	cases="${cases} $1"
}

begin()
{
	require_lxfi
	slot=$(pciconf -l | sed -n "s/.*@\(.*\):	.* $2 .*/\1/p")
	[ -n "${slot}" ] || atf_skip "no card has $2"
	before=$(violations)
	kldstat -qn "$1" || kldload "$1" || atf_skip "$1 is not a module"
	[ -n "$(principals "$1")" ] || atf_skip "$1 is not in LXFI_MODULES"
	undo "sysctl hw.snd.verbose=$(sysctl -n hw.snd.verbose)"
	atf_check -o ignore sysctl hw.snd.verbose=2
	attached "$1"
}

attached()
{
	unit=$(pciconf -l "${slot}" | sed -n 's/^pcm\([0-9]*\)@.*/\1/p')
	[ -n "${unit}" ] || atf_fail "$1 has not attached"
	instances "$1" 1
}

# The card's own channel, not a virtual one, must have had interrupts.
streams()
{
	for way in play record; do
		atf_check -o save:status timeout 60 \
		    "$(atf_get_srcdir)/stream" "${way}" "/dev/dsp${unit}"
		grep -A 1 "^	\[dsp${unit}\.${way}\." status | tee channels
		atf_check -o match:'interrupts [1-9][0-9]' cat channels
	done
}

mixes()
{
	local mixer="mixer -f /dev/mixer${unit}"

	atf_check -o ignore ${mixer} vol.volume=0.3:0.6 line.recsrc=set
	atf_check -o match:'vol.volume=0.30:0.60' -o match:'line.recsrc=' \
	    ${mixer} -o
}

finish()
{
	mixes
	bounded "$1" 100 "${most}"

	atf_check devctl detach "pcm${unit}"
	instances "$1" 0
	atf_check devctl attach "${slot}"
	attached "$1"
	streams

	atf_check -o ignore sh -e undo
	atf_check kldunload "$1"
	atf_check_equal '' "$(principals "$1")"
	atf_check_equal "${before}" "$(violations)"
}

sound_case snd_es137x 'vendor=0x1274 device=0x5000'
snd_es137x()
{
	local node=dev.pcm.${unit}

	most=400
	streams
	atf_check -o ignore sysctl "${node}.latency_timer=32" \
	    "${node}.fixed_rate=44100" "${node}.single_pcm_mixer=0"

	# A callout then stands in for the interrupt.
	atf_check -o ignore sysctl "${node}.polling=1"
	streams
}

sound_case snd_ich 'vendor=0x8086 device=0x2415'
snd_ich()
{
	most=1100
	streams
	atf_check -o ignore sysctl "dev.pcm.${unit}.ac97rate=48000"
	atf_check devctl suspend "pcm${unit}"
	atf_check devctl resume "pcm${unit}"
	streams
}

atf_init_test_cases()
{
	for name in ${cases}; do
		atf_add_test_case ${name}
	done
}
