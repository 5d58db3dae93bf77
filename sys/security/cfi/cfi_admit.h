/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The tunable that admits foreign code, as the kernel and kldcheck(8) read it.
 */

#ifndef _SECURITY_CFI_CFI_ADMIT_H_
#define _SECURITY_CFI_CFI_ADMIT_H_

#ifdef _KERNEL
#include <sys/libkern.h>
#else
#include <stdbool.h>
#include <string.h>
#endif

#define CFI_ADMIT_TUNABLE "security.cfi.admit"
#define CFI_ADMIT_SIZE	  1024 /* a value that does not fit is ignored */

/* Whether a word of list is the file's name, with or without its ".ko". */
static inline bool
cfi_admit_lists(const char *list, const char *file)
{
	static const char separators[] = " \t,";

	while (*(list += strspn(list, separators)) != '\0') {
		size_t length = strcspn(list, separators);

		if (strncmp(list, file, length) == 0 &&
		    (file[length] == '\0' || strcmp(file + length, ".ko") == 0))
			return (true);
		list += length;
	}
	return (false);
}

#endif /* !_SECURITY_CFI_CFI_ADMIT_H_ */
