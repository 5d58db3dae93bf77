/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What vendor.c offers to glue.c.
 */

#ifndef _VENDOR_H_
#define _VENDOR_H_

#include "../cfi_test/cfi_test.h"

cfi_test_function_t vendor_taken, vendor_not_taken, vendor_relay,
    vendor_dispatch;
cfi_test_function_t *vendor_echo(cfi_test_function_t *function);
int vendor_method(struct kobj *object);
void vendor_hook(bool on);

#endif /* !_VENDOR_H_ */
