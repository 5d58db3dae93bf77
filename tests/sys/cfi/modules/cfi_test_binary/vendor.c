/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Stands for a vendor's code, which cfi-tables never sees.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kobj.h>
#include <sys/malloc.h>
#include <sys/sysctl.h>

#include "vendor.h"

/*
 * Comes first, so that nothing of the module's precedes it.  Its middle is in a
 * table, as a case of a switch would be.
 */
__attribute__((naked)) int
vendor_taken(void)
{
	__asm__("movl %0, %%eax; jmp 2f; 1: movl %1, %%eax; 2: ret\n"
		".pushsection .rodata; .quad 1b; .popsection"
	    :
	    : "i"(CFI_TEST_VENDOR), "i"(CFI_TEST_MIDDLE));
}

int
vendor_not_taken(void)
{
	return (CFI_TEST_VENDOR);
}

/* An unwind table with absolute addresses, as old compilers made them. */
__asm__(".pushsection .eh_frame, \"a\", @unwind\n"
	"1: .long 12, 0; .byte 1, 0, 1, 0x78, 16, 0, 0, 0\n"
	".long 20; .long . - 1b; .quad vendor_not_taken, 1\n"
	".popsection");

int
vendor_relay(void)
{
	return (cfi_test_call_back(cfi_test_lend()));
}

cfi_test_function_t *
vendor_echo(cfi_test_function_t *function)
{
	return (function);
}

int
vendor_method(struct kobj *object __unused)
{
	return (CFI_TEST_METHOD);
}

static struct cfi_test_operations *
vendor_operations(void)
{
	static struct cfi_test_operations operations = { vendor_taken };

	return (&operations);
}

static kobj_method_t vendor_methods[] = { { &cfi_test_method_desc,
					      (kobjop_t)vendor_method },
	{ &cfi_test_operations_desc, (kobjop_t)vendor_operations },
	KOBJMETHOD_END };
static DEFINE_CLASS_0(vendor, vendor_class, vendor_methods,
    sizeof(struct kobj));

int
vendor_dispatch(void)
{
	kobj_t object = kobj_create(&vendor_class, M_TEMP, M_WAITOK);
	int arrival = cfi_test_call_method(object);

	kobj_delete(object, M_TEMP);
	return (arrival);
}

void
vendor_hook(bool on)
{
	cfi_test_peer_hook = on ? vendor_taken : NULL;
	cfi_test_class = on ? &vendor_class : NULL;
}
