/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Linked into fbt.ko: puts probes in movable bodies, under their plain names.
 */

#include <sys/param.h>
#include <sys/systm.h>

#include "../rerand_probes.h"

#define FUNCTION_NAME_SIZE 192 /* DTRACE_FUNCNAMELEN */

typedef uint32_t create_t(uintptr_t, const char *, const char *, const char *,
    int, void *);
create_t dtrace_probe_create, rerand_fbt_create;
__typeof(linker_file_function_listall) rerand_fbt_list;

int
rerand_fbt_list(linker_file_t lf, linker_function_nameval_callback_t callback,
    void *argument)
{
	return (rerand_list_bodies(lf, callback, argument));
}

uint32_t
rerand_fbt_create(uintptr_t provider, const char *module, const char *symbol,
    const char *name, int frames, void *argument)
{
	char function[FUNCTION_NAME_SIZE];

	strlcpy(function, symbol,
	    MIN(sizeof(function), rerand_name_length(symbol) + 1));
	return (dtrace_probe_create(provider, module, function, name, frames,
	    argument));
}
