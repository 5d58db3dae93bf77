/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the sysctls under debug.cfi_test_state answer.
 */

#ifndef _CFI_TEST_STATE_H_
#define _CFI_TEST_STATE_H_

#define STATE_STOPPED 0 /* the thread was ended */
#define STATE_INTACT  1
#define STATE_STRAYED 2

#endif /* !_CFI_TEST_STATE_H_ */
