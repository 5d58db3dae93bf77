# SPDX-License-Identifier: BSD-2-Clause

SUBDIR=	cfi_test cfi_test_binary cfi_test_caller cfi_test_foreign \
	cfi_test_mixed cfi_test_moving cfi_test_peer cfi_test_state \
	cfi_test_stranger

.include <bsd.subdir.mk>
