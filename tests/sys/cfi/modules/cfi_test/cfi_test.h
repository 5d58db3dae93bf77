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
};

/* From the entry of cfi_test_legal() to the code in its middle. */
#define CFI_TEST_MIDDLE_OFFSET 6

#ifdef _KERNEL
SYSCTL_DECL(_debug_cfi_test);

/* Set by the peer module, which is loaded later. */
extern int (*cfi_test_peer_hook)(void);
#endif

#endif /* !_CFI_TEST_H_ */
