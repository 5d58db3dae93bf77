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
#include "modules/cfi_test/cfi_test.h"

/* Every test starts with no test module loaded, however the last one ended. */
#define TEST(name, description) CASE(name, "descr", description, unload_all)

void unload_all(void);
bool is_protected(void);
void require_protection(void);
int load(const char *module);
void unload(int id);
void read_sysctl(const char *name, void *value, size_t size);
long violations(void);
int search_log(const char *text, const char **last);
int times_logged(const char *text);
void overwrite(const char *sysctl, int id, const char *function, size_t offset);

#endif /* !_SUPPORT_H_ */
