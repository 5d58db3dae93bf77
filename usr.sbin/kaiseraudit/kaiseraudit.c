/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Lists the kernel's ranges in processes' page tables for user mode, and why
 * each is there.
 */

#include <sys/param.h>

#include <errno.h>
#include <libxo/xo.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "pages.h"

#define EXIT_EXPOSED 1
#define EXIT_TROUBLE 2

static const struct {
	const char *name, *why;
} reasons[KAISER_REASONS] = {
	[KAISER_UNEXPECTED] = { "unexpected", "nothing accounts for this" },
	[KAISER_NOT_ISOLATED] = { "everything", "the process is not isolated" },
	[KAISER_TEXT] = { "text", "enters and leaves the kernel" },
	[KAISER_IDT] = { "idt", "leads to the entry code" },
	[KAISER_GDT] = { "gdt", "is read when a segment is loaded" },
	[KAISER_LDT] = { "ldt", "holds a process's own segments" },
	[KAISER_PCPU] = { "pcpu", "stand-in with the TSS and %cr3" },
	[KAISER_STACKS] = { "stacks", "the same page, for entries' frames" },
	[KAISER_PORTS] = { "ports", "a thread's TSS and I/O permissions" },
};

static void __dead2
usage(void)
{
	xo_error("usage: kaiseraudit [--libxo options] [pid ...]\n");
	exit(EXIT_TROUBLE);
}

static bool
continues(const struct kaiser_page *range, const struct kaiser_page *page)
{
	return (page->kp_address == range->kp_address + range->kp_size &&
	    page->kp_flags == range->kp_flags &&
	    page->kp_reason == range->kp_reason);
}

static void
print_range(const struct kaiser_page *range)
{
	u_int flags = range->kp_flags;
	u_int reason = range->kp_reason < KAISER_REASONS ? range->kp_reason :
							   KAISER_UNEXPECTED;
	const char rights[] = { 'r', flags & KAISER_WRITE ? 'w' : '-',
		flags & KAISER_EXECUTE ? 'x' : '-',
		flags & KAISER_GLOBAL ? 'g' : '-',
		flags & KAISER_USER ? 'u' : '-', '\0' };

	xo_open_instance("range");
	xo_emit("{:start/%#jx} {:bytes/%9ju/%ju} {:rights} {:kind/%-10s/%s} "
		"{:reason}\n",
	    (uintmax_t)range->kp_address, (uintmax_t)range->kp_size, rights,
	    reasons[reason].name, reasons[reason].why);
	xo_close_instance("range");
}

static int
audit(pid_t pid)
{
	uintmax_t bytes = 0, text = 0;
	size_t count;
	struct kaiser_page *pages = read_pages(pid, &count);
	int status = EXIT_SUCCESS;

	if (pages == NULL && errno == ENOENT)
		xo_errx(EXIT_TROUBLE,
		    "this kernel has no audit; boot one with 'options KAISER'");
	if (pages == NULL && errno == EPERM)
		xo_errx(EXIT_TROUBLE, "only root outside a jail may do this");
	if (pages == NULL) {
		xo_warn("%d", pid);
		return (EXIT_TROUBLE);
	}

	xo_open_instance("process");
	xo_emit("{Lw:pid}{k:pid/%d}\n", pid);
	xo_open_list("range");
	for (size_t i = 0; i < count;) {
		struct kaiser_page range = pages[i++];

		while (i < count && continues(&range, &pages[i]))
			range.kp_size += pages[i++].kp_size;
		print_range(&range);
		bytes += range.kp_size;
		if ((range.kp_flags & KAISER_EXECUTE) != 0)
			text += range.kp_size;
		if (range.kp_reason <= KAISER_NOT_ISOLATED)
			status = EXIT_EXPOSED;
	}
	xo_close_list("range");
	xo_emit("{:bytes/%ju} bytes, {:text-bytes/%ju} of them executable\n",
	    bytes, text);
	xo_close_instance("process");
	free(pages);
	return (status);
}

static pid_t
parse_pid(const char *word)
{
	const char *problem;
	pid_t pid = strtonum(word, 0, INT_MAX, &problem);

	if (problem != NULL) {
		xo_warnx("%s: not a process ID", word);
		usage();
	}
	return (pid);
}

int
main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	if ((argc = xo_parse_args(argc, argv)) < 0)
		usage();
	for (int i = 1; i < argc; i++)
		parse_pid(argv[i]);

	xo_open_container("kaiser");
	xo_open_list("process");
	if (argc == 1)
		status = audit(getpid());
	for (int i = 1; i < argc; i++) {
		int result = audit(parse_pid(argv[i]));

		status = MAX(status, result);
	}
	xo_close_list("process");
	xo_close_container("kaiser");
	if (xo_finish() < 0)
		xo_err(EXIT_TROUBLE, "standard output");
	return (status);
}
