/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Loading the test modules, and reading what the kernel says.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/sysctl.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

void
unload_all(void)
{
	static const char *const modules[] = { "cfi_test_foreign",
		"cfi_test_stranger", "cfi_test_moving", "cfi_test_peer",
		"cfi_test_caller", "cfi_test_binary", "cfi_test_mixed",
		"cfi_test_state", "cfi_test" };

	for (size_t i = 0; i < nitems(modules); i++) {
		int id = kldfind(modules[i]);

		if (id != -1)
			(void)kldunload(id);
	}
}

bool
is_protected(void)
{
	return (feature_present("cfi_tables"));
}

void
require_protection(void)
{
	if (!is_protected())
		atf_tc_skip("the kernel has no \"options CFI_TABLES\"");
}

int
load(const char *module)
{
	int id = kldload(module);

	ATF_REQUIRE_MSG(id != -1,
	    "kldload %s: %s; cfi_tables(4) says how to build it", module,
	    strerror(errno));
	return (id);
}

void
unload(int id)
{
	ATF_REQUIRE_MSG(kldunload(id) == 0, "kldunload: %s", strerror(errno));
}

void
read_sysctl(const char *name, void *value, size_t size)
{
	ATF_REQUIRE_MSG(sysctlbyname(name, value, &size, NULL, 0) == 0,
	    "%s: %s", name, strerror(errno));
}

/* Reads an int or a long; amd64 is little-endian. */
long
violations(void)
{
	return (is_protected() ? number("security.cfi.violations") : 0);
}

/* How often text occurs in the kernel's message buffer, and where last. */
int
search_log(const char *text, const char **last)
{
	size_t size = number("kern.msgbufsize");
	char *log = calloc(1, size + 1);
	int count = 0;

	ATF_REQUIRE(log != NULL);
	read_sysctl("kern.msgbuf", log, size);
	for (char *at = log;
	    (at = memmem(at, log + size - at, text, strlen(text))) != NULL;
	    at++) {
		*last = at;
		count++;
	}
	return (count);
}

int
times_logged(const char *text)
{
	const char *last;

	return (search_log(text, &last));
}

static void
write_sysctl(const char *name, const void *value, size_t size)
{
	ATF_REQUIRE_MSG(sysctlbyname(name, NULL, NULL, value, size) == 0,
	    "%s: %s", name, strerror(errno));
}

/* Writes the address of a module's function, plus offset, to a sysctl. */
void
overwrite(const char *sysctl, int id, const char *function, size_t offset)
{
	struct kld_sym_lookup symbol = { .version = sizeof(symbol),
		.symname = __DECONST(char *, function) };
	uint64_t address;

	ATF_REQUIRE(kldsym(id, KLDSYM_LOOKUP, &symbol) == 0);
	address = symbol.symvalue + offset;
	write_sysctl(sysctl, &address, sizeof(address));
}
