/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Whether the loader can use the policy that a module carries.
 */

#ifndef _SECURITY_CFI_CFI_CHECK_H_
#define _SECURITY_CFI_CFI_CHECK_H_

#include "cfi_format.h"

/* Returns why a relocated module at start must be refused, or else NULL. */
const char *cfi_check_image(const struct cfi_image *image, uintptr_t start,
    size_t size, uint64_t kernel);

#endif /* !_SECURITY_CFI_CFI_CHECK_H_ */
