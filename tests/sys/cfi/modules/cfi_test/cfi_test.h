/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Shared by the test program and its modules.
 */

#ifndef _CFI_TEST_H_
#define _CFI_TEST_H_

/* Where a call arrived. */
enum cfi_test_arrival {
	CFI_TEST_NOWHERE,
	CFI_TEST_LEGAL,
	CFI_TEST_OTHER_TYPE,
	CFI_TEST_OTHER_FIELD,
	CFI_TEST_MIDDLE,
	CFI_TEST_KERNEL,
	CFI_TEST_PEER,
	CFI_TEST_VENDOR,
	CFI_TEST_METHOD,
	CFI_TEST_RELAYED,
};

/* From the entry of cfi_test_legal() to the code in its middle. */
#define CFI_TEST_MIDDLE_OFFSET 7

#ifdef _KERNEL
SYSCTL_DECL(_debug_cfi_test);

extern struct cfi_test_victim {
	int (*handler)(void); /* root can overwrite this */
	int (*other_field)(void);
	long (*other_type)(const char *);
	long (*in_kernel)(const char *, char **, int);
} cfi_test_victim;

#ifdef CFI_TABLES
extern const struct cfi_image cfi_image;
#define CFI_TEST_IMAGE (&cfi_image)
#else
#define CFI_TEST_IMAGE NULL
#endif

struct cfi_test_site {
	const struct cfi_image *image;
	int (*call)(void);
	int arrival;
};

int cfi_test_sysctl_site(SYSCTL_HANDLER_ARGS);

/* A sysctl that gives what function returns, in a thread that may be ended. */
#define CFI_TEST_SITE(name, function)                                         \
	static struct cfi_test_site name##_site = { CFI_TEST_IMAGE, function, \
		CFI_TEST_NOWHERE };                                           \
	SYSCTL_PROC(_debug_cfi_test, OID_AUTO, name,                          \
	    CTLTYPE_INT | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE,         \
	    &name##_site, 0, cfi_test_sysctl_site, "I",                       \
	    "Call the handler in a thread that expects a violation")

/* Set by the peer module, which is loaded later. */
extern int (*cfi_test_peer_hook)(void);

int cfi_test_other_field(void);

/* A sysctl that gives the value of an expression. */
#define CFI_TEST_VALUE(name, expression, description)                          \
	static int sysctl_##name(SYSCTL_HANDLER_ARGS)                          \
	{                                                                      \
		return (sysctl_handle_int(oidp, NULL, expression, req));       \
	}                                                                      \
	SYSCTL_PROC(_debug_cfi_test, OID_AUTO, name,                           \
	    CTLTYPE_INT | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL, 0, \
	    sysctl_##name, "I", description)

/* interface.c */
struct kobj;
typedef int cfi_test_function_t(void);
extern struct task cfi_test_own_task, cfi_test_peer_task;
extern struct kobjop_desc cfi_test_method_desc, cfi_test_operations_desc;
extern struct kobj_class *cfi_test_class;
struct cfi_test_operations {
	cfi_test_function_t *run;
};
cfi_test_function_t *cfi_test_lend(void);
int cfi_test_call_back(cfi_test_function_t *function);
int cfi_test_call_method(struct kobj *object);
#endif

#endif /* !_CFI_TEST_H_ */
