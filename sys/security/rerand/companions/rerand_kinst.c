/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Linked into kinst.ko: keeps its probes out of code that it cannot reach.
 */

#include "../rerand_probes.h"

__typeof(linker_file_function_listall) rerand_kinst_list;

int
rerand_kinst_list(linker_file_t lf, linker_function_nameval_callback_t callback,
    void *argument)
{
	return (rerand_list_near(lf, callback, argument));
}
