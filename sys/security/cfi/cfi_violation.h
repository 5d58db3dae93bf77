/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Shared by the code that judges and reports violations.  Unless it says
 * otherwise, a function here works in any context, and before ifuncs do.
 */

#ifndef _SECURITY_CFI_CFI_VIOLATION_H_
#define _SECURITY_CFI_CFI_VIOLATION_H_

#include "cfi_internal.h"

#define CFI_NAME_SIZE  96
#define CFI_KEY_FORMAT "%016lx"

struct cfi_stray {
	const struct cfi_set *set; /* NULL for a return */
	uint64_t label;		   /* a return's own */
	uintptr_t target;
	uintptr_t site;
	const char *state; /* or what of the privileged state is at stake */
};

/* cfi_violation.c: takes the kernel linker's lock if it may sleep. */
void cfi_name_address(char name[static CFI_NAME_SIZE], uintptr_t address,
    bool may_sleep);

/* cfi_exempt.c */
uint64_t cfi_site_key(const struct cfi_stray *stray);
bool cfi_exempt_requested(uint64_t key); /* only until cfi_exempt_seal() */
bool cfi_exempt_sealed(uint64_t key);
void cfi_exempt_seal(void);
void cfi_exempt_advise(const char *what, const char *site_name, uint64_t key);

/* cfi_event.c: outcome is a string constant. */
void cfi_event_post(const struct cfi_stray *stray, const char *outcome,
    pid_t pid);

#endif /* !_SECURITY_CFI_CFI_VIOLATION_H_ */
