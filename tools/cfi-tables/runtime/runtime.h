/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Shared by the parts of a hardened program's run time.
 */

#ifndef CFI_RUNTIME_RUNTIME_H
#define CFI_RUNTIME_RUNTIME_H

#include <stdint.h>

/* Reports a return to the wrong place, and aborts. */
void cfi_stop_return(uintptr_t check, uintptr_t target)
    __attribute__((noreturn, visibility("hidden")));

#endif
