/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Starts, stops and reports on the moving of kernel modules.  Every name is
 * checked before anything is changed or printed.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/module.h>
#include <sys/sysctl.h>

#include <security/rerand/rerand.h>

#include <errno.h>
#include <libxo/xo.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dump.h"

#define EXIT_USAGE 2

static struct rerand_status *modules;
static size_t nmodules;

static void __dead2
usage(void)
{
	xo_error("usage: kldrerand enable [-p milliseconds] -a | module ...\n"
		 "       kldrerand disable -a | module ...\n"
		 "       kldrerand status [--libxo options] [module ...]\n"
		 "       kldrerand dump [-N kernel] core\n");
	exit(EXIT_USAGE);
}

static int
kernel_integer(const char *name)
{
	size_t size;
	int value;

	size = sizeof(value);
	if (sysctlbyname(name, &value, &size, NULL, 0) != 0)
		xo_err(EXIT_FAILURE, "%s", name);
	return (value);
}

static void __dead2
status_failed(void)
{
	if (errno == EPERM ||
	    (errno == ENOENT && kernel_integer("security.jail.jailed")))
		xo_errx(EXIT_FAILURE, "only root outside a jail may do this");
	if (errno == ENOENT)
		xo_errx(EXIT_FAILURE,
		    "this kernel cannot move modules; "
		    "boot one with 'options RERAND'");
	xo_err(EXIT_FAILURE, "%s", RERAND_STATUS_SYSCTL);
}

static void
read_modules(void)
{
	size_t size;

	/* A module may be loaded between asking for the size and reading. */
	for (;;) {
		if (sysctlbyname(RERAND_STATUS_SYSCTL, NULL, &size, NULL, 0) !=
		    0)
			status_failed();
		if ((modules = reallocf(modules, size + 1)) == NULL)
			xo_err(EXIT_FAILURE, "realloc");
		if (sysctlbyname(RERAND_STATUS_SYSCTL, modules, &size, NULL,
			0) == 0)
			break;
		if (errno != ENOMEM)
			status_failed();
	}
	if (size % sizeof(*modules) != 0)
		xo_errx(EXIT_FAILURE,
		    "the kernel is from another version of Adelie");
	nmodules = size / sizeof(*modules);
}

/* The kernel knows a driver as "bus/name", and file systems by name alone. */
static bool
is_compiled_in(const char *driver)
{
	struct module_stat stat;
	const char *slash;
	int id;

	stat.version = sizeof(stat);
	for (id = kldfirstmod(kldnext(0)); id > 0; id = modfnext(id)) {
		if (modstat(id, &stat) != 0)
			continue;
		slash = strrchr(stat.name, '/');
		if (strcmp(slash != NULL ? slash + 1 : stat.name, driver) == 0)
			return (true);
	}
	return (false);
}

static void __dead2
explain_absence(const char *name)
{
	const char *driver;
	int file;

	file = kldfind(name);
	if (file == kldnext(0))
		xo_errx(EXIT_FAILURE, "%s: only modules can move", name);
	if (file != -1)
		xo_errx(EXIT_FAILURE,
		    "%s: not built by cfi-tables, so it cannot move", name);
	driver = strncmp(name, "if_", 3) == 0 ? name + 3 : name;
	if (is_compiled_in(name) || is_compiled_in(driver))
		xo_errx(EXIT_FAILURE,
		    "%s: compiled into this kernel, so it cannot move; "
		    "add 'nodevice %s' and load it as a module",
		    name, driver);
	xo_errx(EXIT_FAILURE, "%s: no such module is loaded; see kldstat(8)",
	    name);
}

/* Like kldunload(8), takes a name with or without its ".ko". */
static const struct rerand_status *
find_module(char *name)
{
	char *suffix;
	size_t i;

	suffix = strrchr(name, '.');
	if (suffix != NULL && strcmp(suffix, ".ko") == 0)
		*suffix = '\0';
	for (i = 0; i < nmodules; i++) {
		if (strcmp(modules[i].rs_name, name) == 0)
			return (&modules[i]);
	}
	explain_absence(name);
}

/* Returns the named modules, or all if there are no names, and then NULL. */
static const struct rerand_status **
select_modules(size_t count, char **names)
{
	const struct rerand_status **selected;
	size_t i, total;

	read_modules();
	total = count != 0 ? count : nmodules;
	if ((selected = calloc(total + 1, sizeof(*selected))) == NULL)
		xo_err(EXIT_FAILURE, "calloc");
	for (i = 0; i < total; i++)
		selected[i] = count != 0 ? find_module(names[i]) : &modules[i];
	return (selected);
}

static bool
can_move(const struct rerand_status *rs)
{
	return (rs->rs_reason[0] == '\0');
}

static bool
control(const struct rerand_status *rs, bool enable, uint32_t period)
{
	struct rerand_control rc = {
		.rc_enable = enable,
		.rc_period_ms = period,
	};

	strlcpy(rc.rc_name, rs->rs_name, sizeof(rc.rc_name));
	if (sysctlbyname(RERAND_CONTROL_SYSCTL, NULL, NULL, &rc, sizeof(rc)) ==
	    0)
		return (true);
	if (errno == EPERM && kernel_integer("kern.securelevel") > 0)
		xo_warnx("%s: cannot be %s above securelevel 0", rs->rs_name,
		    enable ? "slowed" : "stopped");
	else if (errno == ENOENT)
		xo_warnx("%s: has just been unloaded", rs->rs_name);
	else
		xo_warn("%s", rs->rs_name);
	return (false);
}

static int
control_each(const struct rerand_status **selected, bool all, bool enable,
    uint32_t period)
{
	const struct rerand_status *rs;
	int result;

	for (size_t i = 0; (rs = selected[i]) != NULL; i++) {
		if (enable && !all && !can_move(rs))
			xo_errx(EXIT_FAILURE, "%s: cannot move: %s",
			    rs->rs_name, rs->rs_reason);
	}
	result = EXIT_SUCCESS;
	while ((rs = *selected++) != NULL) {
		if (can_move(rs) && !control(rs, enable, period))
			result = EXIT_FAILURE;
	}
	return (result);
}

static void
print_module(const struct rerand_status *rs)
{
	xo_open_instance("module");
	xo_emit("{k:name/%-16s/%s} {d:enabled/%-7s}{en:enabled/%s} ",
	    rs->rs_name, rs->rs_enabled ? "yes" : "no",
	    rs->rs_enabled ? "true" : "false");
	xo_emit("{:period-ms/%9u/%u} {:moves/%10ju/%ju} "
		"{:moves-skipped/%7ju/%ju} ",
	    rs->rs_period_ms, (uintmax_t)rs->rs_moves,
	    (uintmax_t)rs->rs_skipped);
	xo_emit("{e:mappings-retired/%ju}{e:mappings-freed/%ju}"
		"{:mappings-pinned/%6ju/%ju} ",
	    (uintmax_t)rs->rs_retired, (uintmax_t)rs->rs_freed,
	    (uintmax_t)rs->rs_pinned);
	xo_emit("{d:pinned-s/%7ju}{e:pinned-ms/%ju} ",
	    (uintmax_t)rs->rs_pinned_ms / 1000, (uintmax_t)rs->rs_pinned_ms);
	xo_emit("{e:calls/%ju}{:calls-without-stack/%7ju/%ju} ",
	    (uintmax_t)rs->rs_calls, (uintmax_t)rs->rs_stack_misses);
	xo_emit("{e:stacks-allocated/%ju}{e:stacks-freed/%ju}"
		"{:entropy-bits/%4ju/%ju}\n",
	    (uintmax_t)rs->rs_stacks_allocated, (uintmax_t)rs->rs_stacks_freed,
	    (uintmax_t)rs->rs_entropy_bits);
	if (!can_move(rs))
		xo_emit("{P:    }{Lwc:cannot move}{:cannot-move/%s}\n",
		    rs->rs_reason);
	xo_close_instance("module");
}

static int
print_status(const struct rerand_status **selected)
{
	xo_open_container("kldrerand");
	xo_emit("{T:/%-16s} {T:/%-7s} {T:/%9s} {T:/%10s} {T:/%7s} {T:/%6s} "
		"{T:/%7s} {T:/%7s} {T:/%4s}\n",
	    "Name", "Enabled", "Period/ms", "Moves", "Skipped", "Pinned",
	    "For/s", "NoStack", "Bits");
	xo_open_list("module");
	while (*selected != NULL)
		print_module(*selected++);
	xo_close_list("module");
	xo_close_container("kldrerand");
	if (xo_finish() < 0)
		xo_err(EXIT_FAILURE, "stdout");
	return (EXIT_SUCCESS);
}

static uint32_t
parse_period(const char *text)
{
	const char *problem;
	uint32_t period;

	period = strtonum(text, 1, RERAND_PERIOD_MAX, &problem);
	if (problem != NULL)
		xo_errx(EXIT_USAGE,
		    "period '%s' is %s; give 1 to %d milliseconds", text,
		    problem, RERAND_PERIOD_MAX);
	return (period);
}

/* libxo takes its options only ahead of the first operand, here the command. */
static int
parse_libxo(int argc, char **argv)
{
	char *command;

	if (argc < 2 || argv[1][0] == '-')
		return (xo_parse_args(argc, argv));
	command = argv[1];
	argv[1] = argv[0];
	argc = xo_parse_args(argc - 1, argv + 1);
	argv[1] = command;
	return (argc < 0 ? argc : argc + 1);
}

static int
dump_command(int argc, char **argv)
{
	const char *kernel;
	int option;

	kernel = NULL;
	while ((option = getopt(argc, argv, ":N:")) != -1) {
		if (option != 'N')
			usage();
		kernel = optarg;
	}
	if (optind != argc - 1)
		usage();
	print_dump(kernel, argv[optind]);
	return (EXIT_SUCCESS);
}

int
main(int argc, char **argv)
{
	const struct rerand_status **selected;
	const char *options;
	uint32_t period;
	bool all, enable, status;
	int option, result;

	if ((argc = parse_libxo(argc, argv)) < 0)
		return (EXIT_USAGE);
	if (argc < 2)
		usage();
	optind = 2;
	if (strcmp(argv[1], "dump") == 0)
		return (dump_command(argc, argv));
	enable = strcmp(argv[1], "enable") == 0;
	status = strcmp(argv[1], "status") == 0;
	if (!enable && !status && strcmp(argv[1], "disable") != 0)
		usage();

	all = false;
	period = RERAND_PERIOD_DEFAULT;
	options = enable ? ":ap:" : status ? ":" : ":a";
	while ((option = getopt(argc, argv, options)) != -1) {
		if (option == 'a')
			all = true;
		else if (option == 'p')
			period = parse_period(optarg);
		else
			usage();
	}
	if (!status && all != (optind == argc))
		usage();

	selected = select_modules(argc - optind, argv + optind);
	result = status ? print_status(selected) :
			  control_each(selected, all, enable, period);
	free(selected);
	return (result);
}
