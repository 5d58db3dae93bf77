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

#define KRUISER "security.kruiser."
#define MODULE	"debug.kruiser_test."

/* Every test has the module, and a quick scanner that does not panic. */
#define TEST(name, description)                     \
	static void name(const atf_tc_t *);         \
	CASE(name, "descr", description, tear_down) \
	{                                           \
		set_up();                           \
		name(tc);                           \
	}                                           \
	static void name(const atf_tc_t *tc __unused)

void set_up(void);
void tear_down(void);
bool is_enabled(void);
void require_enabled(void);
int set_number(const char *name, int value);
char *text(const char *name);
void await_rounds(long count);

#endif /* !_SUPPORT_H_ */
