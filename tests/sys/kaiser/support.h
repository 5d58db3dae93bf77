/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the test programs share.  Each function fails the test if it cannot
 * work.
 */

#ifndef _SUPPORT_H_
#define _SUPPORT_H_

#include <stdbool.h>

#include "../cases.h"
#include "module/kaiser_test.h"
#include "pages.h"

/* Every test ends with the module unloaded. */
#define TEST(name, description) CASE(name, "descr", description, unload_module)

#define MUST(call) \
	ATF_REQUIRE_MSG((call) != -1, "%s: %s", #call, strerror(errno))

void unload_module(void);

/* Loads the module, if need be. */
struct kaiser_test_state ask(enum kaiser_test_request request);

/* Moves to CPU 0, which then gets NMIs.  With one CPU, the test is skipped. */
void start_storm(void);

bool is_enabled(void);
void require_enabled(void);
void run_on(int cpu);

/* These are about this process's tables for user mode. */
struct kaiser_page *audit(size_t *count);
bool is_mapped(uint64_t address);
uint64_t bytes_for(enum kaiser_reason reason);

/* How many words of their data hold this address. */
int pointers_to(uint64_t address);

/* How many point to where modules and their stacks are placed at random. */
int random_pointers(void);

#endif /* !_SUPPORT_H_ */
