/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Tests of BPF filters that are compiled at run time.
 */

#include <sys/param.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/sysctl.h>

#include <net/bpf.h>
#include <net/if.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

#define FILTERS	 "security.cfi.bpf_filters"
#define TOO_MANY 1024 /* for the kernel's table */
#define WANTED	 77

/* A frame written to a tap is one mbuf, without which a filter is interpreted.
 */
#define TAP "tap7077"

static void
require_jitter(void)
{
	require_protection();
	if (sysctlbyname("net.bpf_jitter.enable", NULL, NULL, NULL, 0) != 0)
		atf_tc_skip("the kernel has no \"options BPF_JITTER\"");
	if (number("net.bpf_jitter.enable") == 0)
		atf_tc_skip("net.bpf_jitter.enable is 0");
}

/* Accepts the frames of WANTED bytes. */
static int
open_filter(void)
{
	struct bpf_insn code[] = { BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WANTED, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, WANTED),
		BPF_STMT(BPF_RET | BPF_K, 0) };
	struct bpf_program program = { nitems(code), code };
	int fd = open("/dev/bpf", O_RDWR);

	ATF_REQUIRE(fd != -1 && ioctl(fd, BIOCSETF, &program) == 0);
	return (fd);
}

static void
check_filter(int fd)
{
	struct ifreq request = { .ifr_name = TAP };
	char frame[WANTED + 1];
	long before = violations();
	int captured, tap;

	memset(frame, 0xff, sizeof(frame)); /* a broadcast */
	ATF_REQUIRE(system("ifconfig " TAP " create up") == 0);
	ATF_REQUIRE((tap = open("/dev/" TAP, O_RDWR)) != -1);
	ATF_REQUIRE(ioctl(fd, BIOCSETIF, &request) == 0);
	ATF_CHECK(write(tap, frame, WANTED + 1) > 0);
	ATF_CHECK(ioctl(fd, FIONREAD, &captured) == 0 && captured == 0);
	ATF_CHECK(write(tap, frame, WANTED) > 0);
	ATF_CHECK(ioctl(fd, FIONREAD, &captured) == 0 && captured > WANTED);
	ATF_CHECK_INTEQ(before, violations());
	close(tap);
	ATF_REQUIRE(system("ifconfig " TAP " destroy") == 0);
}

/* A filter is destroyed some time after its descriptor is closed. */
static void
await_filters(long count)
{
	for (int i = 0; i < 1000 && number(FILTERS) != count; i++)
		usleep(100000);
	ATF_CHECK_INTEQ(count, number(FILTERS));
}

TEST(live_filters, "A compiled filter may be called until it is destroyed")
{
	long before;
	int fd;

	require_jitter();
	before = number(FILTERS);
	fd = open_filter();
	ATF_CHECK_INTEQ(before + 1, number(FILTERS));

	/* Loading a module brings all other tables up to date. */
	load("cfi_test");
	check_filter(fd);
	close(fd);
	await_filters(before);
}

TEST(full_table, "A filter that finds the table full is interpreted")
{
	int fds[TOO_MANY];
	long before;

	require_jitter();
	before = number(FILTERS);
	for (int i = 0; i < TOO_MANY; i++)
		fds[i] = open_filter();
	ATF_CHECK(number(FILTERS) < TOO_MANY);
	check_filter(fds[TOO_MANY - 1]);
	for (int i = 0; i < TOO_MANY; i++)
		close(fds[i]);
	await_filters(before);
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, live_filters);
	ATF_TP_ADD_TC(tp, full_table);
	return (atf_no_error());
}
