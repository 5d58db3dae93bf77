/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The functions that DTrace's providers may put probes in.  Both take the place
 * of linker_file_function_listall(9).
 */

#ifndef _SECURITY_RERAND_RERAND_PROBES_H_
#define _SECURITY_RERAND_RERAND_PROBES_H_

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/linker.h>

/* For fbt: each movable body, in place of its wrapper. */
__typeof(linker_file_function_listall) rerand_list_bodies;

/* For kinst, whose trampolines reach only the top 2 GB. */
__typeof(linker_file_function_listall) rerand_list_near;

/* The length of a symbol's name, without RERAND_BODY_SUFFIX. */
size_t rerand_name_length(const char *);

#endif /* !_SECURITY_RERAND_RERAND_PROBES_H_ */
