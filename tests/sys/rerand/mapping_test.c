/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What a move does to the page tables, and to calls that are under way.  The
 * kernel gives no addresses away, so they come from rerand_test.ko and, for
 * if_em, from /dev/kmem.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/sysctl.h>
#include <sys/wait.h>

#include <security/rerand/rerand.h>
#include <security/rerand/rerand_format.h>

#include <atf-c.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

#define ENTRY_VALID	 (1UL << 0)
#define ENTRY_WRITABLE	 (1UL << 1)
#define ENTRY_NO_EXECUTE (1UL << 63)
#define ENTRY_ACCESS	 (ENTRY_VALID | ENTRY_WRITABLE | ENTRY_NO_EXECUTE)
#define ENTRY_FRAME	 0x000ffffffffff000UL
#define ACCESS_CODE	 ENTRY_VALID
#define ACCESS_READ	 (ENTRY_VALID | ENTRY_NO_EXECUTE)

static uint64_t
entry(uint64_t address)
{
	return (ask(RERAND_TEST_ENTRY, address));
}

static struct rerand_image
read_image(const char *name, uint64_t *address)
{
	static char symbol[] = RERAND_IMAGE_SYMBOL;
	struct kld_sym_lookup lookup = {
		.version = sizeof(lookup),
		.symname = symbol,
	};
	struct rerand_image image;
	int fd;

	ATF_REQUIRE(kldsym(kldfind(name), KLDSYM_LOOKUP, &lookup) == 0);
	ATF_REQUIRE((fd = open("/dev/kmem", O_RDONLY)) != -1);
	ATF_REQUIRE(
	    pread(fd, &image, sizeof(image), lookup.symvalue) == sizeof(image));
	close(fd);
	if (address != NULL)
		*address = lookup.symvalue;
	return (image);
}

/* The displacement of a still module's one mapping. */
static uint64_t
displacement(const char *name)
{
	struct rerand_image image;
	uint64_t found = 0;

	WAIT_UNTIL(pinned(name) == 0);
	image = read_image(name, NULL);
	for (int slot = 0; slot < RERAND_SLOTS; slot++) {
		if (image.ri_displacement[slot] == 0)
			continue;
		ATF_REQUIRE_EQ(0, found);
		found = image.ri_displacement[slot];
	}
	ATF_REQUIRE(found != 0);
	return (found);
}

/* Returns the page's frame. */
static uint64_t
require_access(uint64_t address, uint64_t access)
{
	uint64_t frame = entry(address) & ENTRY_FRAME;

	ATF_REQUIRE_EQ(access, entry(address) & ENTRY_ACCESS);
	ATF_REQUIRE_EQ(ACCESS_READ,
	    ask(RERAND_TEST_DIRECT, frame) & ENTRY_ACCESS);
	return (frame);
}

/* Checks every page of the movable part, at the linker's address and its own.
 */
static void
require_mapped(const char *name, uint64_t by)
{
	struct rerand_image image;
	uint64_t address, fixed, moved;

	image = read_image(name, &address);
	require_access(address, ACCESS_READ);
	for (int part = 0; part < RERAND_PARTS; part++) {
		const struct rerand_extent *extent = &image.ri_parts[part];

		for (uint64_t at = 0; at < extent->re_size; at += PAGE_SIZE) {
			address = extent->re_start + at;
			fixed = require_access(address, ACCESS_READ);
			moved = require_access(address + by,
			    part == RERAND_TEXT ? ACCESS_CODE :
				part == RERAND_DATA ?
						  ACCESS_READ | ENTRY_WRITABLE :
						  ACCESS_READ);
			ATF_REQUIRE_EQ(part != RERAND_LOCAL_GOT,
			    fixed == moved);
		}
	}
}

static void
require_unmapped(const struct rerand_image *image, uint64_t by)
{
	for (int part = 0; part < RERAND_PARTS; part++) {
		const struct rerand_extent *extent = &image->ri_parts[part];

		for (uint64_t at = 0; at < extent->re_size; at += PAGE_SIZE)
			ATF_REQUIRE_EQ(0, entry(extent->re_start + at + by));
	}
}

static void
require_remaps(const char *name)
{
	struct rerand_image image = read_image(name, NULL);
	uint64_t after, before;

	before = displacement(name);
	require_mapped(name, before);
	move_once(name);
	after = displacement(name);
	ATF_REQUIRE(after != before);
	require_mapped(name, after);
	require_unmapped(&image, before);
}

#define TEST(name) RERAND_TEST(name, "300")

TEST(leaked_address_lasts_while_disabled)
{
	uint64_t leaked;

	load();
	leaked = ask(RERAND_TEST_WHERE, 0);
	usleep(10 * RERAND_PERIOD_DEFAULT * 1000);
	ATF_CHECK_EQ(leaked, ask(RERAND_TEST_WHERE, 0));
	ATF_CHECK_EQ(ACCESS_CODE, entry(leaked) & ENTRY_ACCESS);
}

TEST(leaked_address_dies_with_a_move)
{
	uint64_t frame, leaked, pointer;

	load();
	leaked = ask(RERAND_TEST_WHERE, 0);
	frame = entry(leaked) & ENTRY_FRAME;
	pointer = ask(RERAND_TEST_POINTER, 0);
	move_once(MODULE);
	WAIT_UNTIL(pinned(MODULE) == 0);
	ATF_CHECK_EQ(0, entry(leaked));
	ATF_CHECK_EQ(frame, entry(ask(RERAND_TEST_WHERE, 0)) & ENTRY_FRAME);
	ATF_CHECK_EQ(pointer, ask(RERAND_TEST_POINTER, 0));
}

TEST(pages_are_shared_and_write_protected)
{
	load();
	require_remaps(MODULE);
}

TEST(if_em_pages_are_shared_and_write_protected)
{
	load();
	if (kldfind("if_em") == -1)
		atf_tc_skip("if_em is not loaded");
	ATF_REQUIRE(control("if_em", false, 0) == 0);
	require_remaps("if_em");
}

TEST(addresses_vary_in_every_bit_claimed)
{
	uint64_t first, varied;

	load();
	first = ask(RERAND_TEST_WHERE, 0);
	varied = 0;
	for (int i = 0; i < 64; i++) {
		move_once(MODULE);
		varied |= ask(RERAND_TEST_WHERE, 0) ^ first;
	}
	ATF_CHECK(status(MODULE).rs_entropy_bits >= 18);
	ATF_CHECK(
	    (uint64_t)__bitcount64(varied) >= status(MODULE).rs_entropy_bits);
}

TEST(sleeper_pins_only_its_own_mapping)
{
	uint64_t address;
	pid_t pid;

	load();
	pid = start_sleeper(&address);
	move_at(MODULE, 1, 3 * RERAND_SLOTS);
	WAIT_UNTIL(pinned(MODULE) <= 1);
	ATF_CHECK_EQ(1, pinned(MODULE));
	ATF_CHECK_EQ(0, status(MODULE).rs_skipped);
	ATF_CHECK_EQ(ACCESS_CODE, entry(address) & ENTRY_ACCESS);

	finish_sleeper(pid);
	WAIT_UNTIL(pinned(MODULE) == 0);
	ATF_CHECK_EQ(0, entry(address));
}

/* They fill more than two banks, and each returns to its own mapping. */
TEST(many_sleepers_delay_no_move)
{
	pid_t pids[2 * RERAND_SLOTS + 8];
	uint64_t addresses[nitems(pids)];

	load();
	for (size_t i = 0; i < nitems(pids); i++) {
		pids[i] = start_sleeper(&addresses[i]);
		move_once(MODULE);
	}
	move_at(MODULE, 1, 100);
	WAIT_UNTIL(pinned(MODULE) <= nitems(pids));
	ATF_CHECK_EQ(nitems(pids), status(MODULE).rs_pinned);
	ATF_CHECK_EQ(0, status(MODULE).rs_skipped);
	for (size_t i = 0; i < nitems(pids); i++)
		ATF_CHECK_EQ(ACCESS_CODE, entry(addresses[i]) & ENTRY_ACCESS);

	/* A wrapper's table is as well guarded as the image. */
	for (int bank = 0; bank < 3; bank++)
		require_access(read_image(MODULE, NULL).ri_table +
			bank * PAGE_SIZE,
		    ACCESS_READ);
	ATF_CHECK_EQ(0,
	    entry(read_image(MODULE, NULL).ri_table + 3 * PAGE_SIZE));

	for (size_t i = 0; i < nitems(pids); i++)
		finish_sleeper(pids[i]);
	WAIT_UNTIL(pinned(MODULE) == 0);
	for (size_t i = 0; i < nitems(pids); i++)
		ATF_CHECK_EQ(0, entry(addresses[i]));
}

/* The static's return check has to see the call through the module's stub. */
TEST(kernel_static_returns_to_moved_code)
{
	load();
	ATF_CHECK_EQ(1, ask(RERAND_TEST_KERNEL_STATIC, 0));
	move_once(MODULE);
	ATF_CHECK_EQ(1, ask(RERAND_TEST_KERNEL_STATIC, 0));
}

TEST(calls_survive_moves)
{
	static const struct rerand_test_calls calls = RERAND_TEST_CALLS;
	pid_t pids[4];

	load();
	ATF_REQUIRE(control(MODULE, true, 1) == 0);
	for (size_t i = 0; i < nitems(pids); i++) {
		if ((pids[i] = atf_utils_fork()) != 0)
			continue;
		do {
			for (int round = 0; round < 1000; round++) {
				uint64_t x = arc4random();

				if (ask(RERAND_TEST_COMPUTE, x) !=
				    rerand_test_mix(&calls, x))
					_exit(1);
			}
		} while (status(MODULE).rs_moves < 2000);
		_exit(0);
	}
	for (size_t i = 0; i < nitems(pids); i++)
		atf_utils_wait(pids[i], 0, "", "");
	ATF_REQUIRE(control(MODULE, false, 0) == 0);
	WAIT_UNTIL(pinned(MODULE) == 0);
}

TEST(unloading_unmaps)
{
	uint64_t address;

	load();
	address = ask(RERAND_TEST_WHERE, 0);

	/* Only the module can show page tables, and it may land on its past. */
	do {
		ATF_REQUIRE(kldunload(kldfind(MODULE)) == 0);
		load();
	} while (llabs((int64_t)(ask(RERAND_TEST_WHERE, 0) - address)) <
	    16 * PAGE_SIZE);
	ATF_CHECK_EQ(0, entry(address));
}

TEST(kernel_refuses_bad_requests)
{
	load();
	ATF_CHECK_ERRNO(EINVAL, control(MODULE, true, 0) == -1);
	ATF_CHECK_ERRNO(EINVAL,
	    control(MODULE, true, RERAND_PERIOD_MAX + 1) == -1);
	ATF_CHECK_ERRNO(ENOENT, control("no_such_module", true, 1) == -1);
	ATF_CHECK_ERRNO(EINVAL,
	    sysctlbyname(RERAND_CONTROL_SYSCTL, NULL, NULL, "x", 1) == -1);
	ATF_CHECK(!status(MODULE).rs_enabled);
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, leaked_address_lasts_while_disabled);
	ATF_TP_ADD_TC(tp, leaked_address_dies_with_a_move);
	ATF_TP_ADD_TC(tp, pages_are_shared_and_write_protected);
	ATF_TP_ADD_TC(tp, if_em_pages_are_shared_and_write_protected);
	ATF_TP_ADD_TC(tp, addresses_vary_in_every_bit_claimed);
	ATF_TP_ADD_TC(tp, sleeper_pins_only_its_own_mapping);
	ATF_TP_ADD_TC(tp, many_sleepers_delay_no_move);
	ATF_TP_ADD_TC(tp, kernel_static_returns_to_moved_code);
	ATF_TP_ADD_TC(tp, calls_survive_moves);
	ATF_TP_ADD_TC(tp, unloading_unmaps);
	ATF_TP_ADD_TC(tp, kernel_refuses_bad_requests);
	return (atf_no_error());
}
