/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Shared by the parts of kldcheck(8).  It is brief, and frees little.
 */

#ifndef _KLDCHECK_H_
#define _KLDCHECK_H_

#include <stdbool.h>
#include <stdint.h>

#define EXIT_REFUSED 1
#define EXIT_TROUBLE 2

/* identity.c: what the kernel linker would learn from a file. */
struct identity {
	int type; /* ET_NONE unless it is an ELF file for amd64 */
	bool has_policy;
	bool has_foreign_code;
	uint32_t version;
	uint32_t kind;
	uint64_t kernel;
};

struct identity identify(const char *path);

/* loader_conf.c */
void loader_conf_read(const char *path);
const char *loader_conf_get(const char *name, const char *otherwise);
void loader_conf_modules(void (*visit)(const char *name, const char *origin));

/* kldcheck.c: asprintf(3), which exits if it fails. */
char *format(const char *pattern, ...) __printflike(1, 2);

#endif /* !_KLDCHECK_H_ */
