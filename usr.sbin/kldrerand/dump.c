/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Prints the notes that the kernel leaves in a crash dump, for what debuggers
 * cannot work out: backtraces through moved code, and where memory from outside
 * the kernel map is.
 */

#include <security/rerand/rerand.h>

#include <fcntl.h>
#include <kvm.h>
#include <libxo/xo.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dump.h"

void
print_dump(const char *kernel, const char *core)
{
	static char text[RERAND_DUMP_SIZE + 1];
	struct kvm_nlist names[] = { { .n_name = RERAND_DUMP_SYMBOL }, { 0 } };
	char problem[_POSIX2_LINE_MAX];
	kvm_t *dump;

	dump = kvm_open2(kernel, core, O_RDONLY, problem, NULL);
	if (dump == NULL)
		xo_errx(EXIT_FAILURE, "%s: not a readable dump: %s", core,
		    problem);
	if (kvm_nlist2(dump, names) != 0)
		xo_errx(EXIT_FAILURE,
		    "%s: lacks 'options RERAND'; "
		    "name the kernel that was dumped with -N",
		    kernel != NULL ? kernel : "the running kernel");
	if (kvm_read2(dump, names[0].n_value, text, RERAND_DUMP_SIZE) !=
	    RERAND_DUMP_SIZE)
		xo_errx(EXIT_FAILURE, "%s: %s", core, kvm_geterr(dump));
	kvm_close(dump);

	if (strncmp(text, RERAND_DUMP_TITLE, strlen(RERAND_DUMP_TITLE)) != 0)
		xo_errx(EXIT_FAILURE,
		    "%s: is not a dump of this kernel; "
		    "name its kernel with -N",
		    core);
	if (fputs(text, stdout) == EOF || fflush(stdout) == EOF)
		xo_err(EXIT_FAILURE, "stdout");
}
