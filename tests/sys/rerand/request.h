/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * How the test modules take requests.  Each is a read of a sysctl, with the
 * argument as the new value.  They give away addresses and keys, so only root
 * may make them, and the modules are for tests alone.
 */

#ifndef _RERAND_REQUEST_H_
#define _RERAND_REQUEST_H_

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/module.h>
#include <sys/sysctl.h>

/* Insisting on a new value makes sysctl(9) check for root. */
static inline int
take_argument(struct sysctl_req *req, void *argument, size_t size)
{
	return (req->newptr == NULL ? EINVAL : SYSCTL_IN(req, argument, size));
}

/* Begins the handler of debug.module.name. */
#define HANDLER(module, name)                                                  \
	static int handle_##name(SYSCTL_HANDLER_ARGS);                         \
	SYSCTL_DECL(_debug_##module);                                          \
	SYSCTL_PROC(_debug_##module, OID_AUTO, name,                           \
	    CTLTYPE_OPAQUE | CTLFLAG_RW | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, \
	    0, handle_##name, "", "See " #module ".h");                        \
	static int handle_##name(SYSCTL_HANDLER_ARGS)

/* Begins a function from one uint64_t, its "argument", to another. */
#define REQUEST(module, name)                                          \
	static __always_inline uint64_t answer_##name(uint64_t);       \
	HANDLER(module, name)                                          \
	{                                                              \
		uint64_t value;                                        \
		int error = take_argument(req, &value, sizeof(value)); \
                                                                       \
		if (error != 0)                                        \
			return (error);                                \
		value = answer_##name(value);                          \
		return (SYSCTL_OUT(req, &value, sizeof(value)));       \
	}                                                              \
	static __always_inline uint64_t answer_##name(                 \
	    uint64_t argument __unused)

/* Once in each module; the statement runs before it is unloaded. */
#define TEST_MODULE(module, unloading)                                         \
	SYSCTL_NODE(_debug, OID_AUTO, module, CTLFLAG_RD | CTLFLAG_MPSAFE,     \
	    NULL, "Tests of moving modules");                                  \
	static int module##_event(module_t self __unused, int event,           \
	    void *arg __unused)                                                \
	{                                                                      \
		if (event == MOD_UNLOAD) {                                     \
			unloading;                                             \
		}                                                              \
		return (event == MOD_LOAD || event == MOD_UNLOAD ?             \
			0 :                                                    \
			EOPNOTSUPP);                                           \
	}                                                                      \
	static moduledata_t module##_data = { #module, module##_event, NULL }; \
	DECLARE_MODULE(module, module##_data, SI_SUB_PSEUDO, SI_ORDER_ANY);    \
	MODULE_VERSION(module, 1)

#endif /* !_RERAND_REQUEST_H_ */
