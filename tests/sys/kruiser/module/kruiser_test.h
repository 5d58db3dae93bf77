/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * What the files of the test module share.
 */

#ifndef _KRUISER_TEST_H_
#define _KRUISER_TEST_H_

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bitset.h>
#include <sys/domainset.h>
#include <sys/kernel.h>
#include <sys/lock.h>
#include <sys/malloc.h>
#include <sys/mutex.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/uma.h>
#include <vm/vm_page.h>
#include <vm/vm_param.h>
#include <vm/uma_int.h>

#include <security/kruiser/kruiser.h>

MALLOC_DECLARE(M_KRUISER_TEST);
SYSCTL_DECL(_debug_kruiser_test);

#endif /* !_KRUISER_TEST_H_ */
