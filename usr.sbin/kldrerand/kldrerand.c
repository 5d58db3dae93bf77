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
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dump.h"
#include "symbols.h"

#define EXIT_USAGE 2

static struct rerand_status *modules;
static struct rerand_control *orders;
static size_t nmodules, norders;

/* Which names are accepted besides those of loaded modules. */
enum absent {
	ABSENT_NONE,
	ABSENT_ORDERED,
	ABSENT_ANY
};

static void __dead2
usage(void)
{
	xo_error(
	    "usage: kldrerand enable [-l] [-p milliseconds] -a | module ...\n"
	    "       kldrerand disable -a | module ...\n"
	    "       kldrerand status [--libxo options] [module ...]\n"
	    "       kldrerand dump [-N kernel] core\n"
	    "       kldrerand symbols directory\n");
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
	xo_err(EXIT_FAILURE, "security.rerand");
}

static void *
read_list(const char *name, size_t item, size_t *count)
{
	void *list = NULL;
	size_t size;

	/* It may grow between asking for the size and reading. */
	for (;;) {
		if (sysctlbyname(name, NULL, &size, NULL, 0) != 0)
			status_failed();
		if ((list = reallocf(list, size + 1)) == NULL)
			xo_err(EXIT_FAILURE, "realloc");
		if (sysctlbyname(name, list, &size, NULL, 0) == 0)
			break;
		if (errno != ENOMEM)
			status_failed();
	}
	if (size % item != 0)
		xo_errx(EXIT_FAILURE,
		    "the kernel is from another version of Adelie");
	*count = size / item;
	return (list);
}

static void
read_state(void)
{
	modules = read_list(RERAND_STATUS_SYSCTL, sizeof(*modules), &nmodules);
	orders = read_list(RERAND_LATER_SYSCTL, sizeof(*orders), &norders);
}

static bool
has_order(const char *name)
{
	for (size_t i = 0; i < norders; i++) {
		if (name[0] != '\0' && strcmp(orders[i].rc_name, name) == 0)
			return (true);
	}
	return (false);
}

static bool
is_installed(const char *name)
{
	char directories[MAXPATHLEN], file[MAXPATHLEN], *next = directories;
	const char *directory;
	size_t size = sizeof(directories);

	if (sysctlbyname("kern.module_path", directories, &size, NULL, 0) != 0)
		xo_err(EXIT_FAILURE, "kern.module_path");
	while ((directory = strsep(&next, ";")) != NULL) {
		snprintf(file, sizeof(file), "%s/%s.ko", directory, name);
		if (access(file, F_OK) == 0)
			return (true);
	}
	return (false);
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

/* Exits with the reason, unless the module may be one that is not loaded. */
static void
check_absence(const char *name, enum absent absent)
{
	const char *driver;
	int file;

	if (absent == ABSENT_ORDERED && has_order(name))
		return;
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
	if (absent != ABSENT_ANY || name[0] == '\0' ||
	    strchr(name, '/') != NULL || strlen(name) >= RERAND_NAME_SIZE)
		xo_errx(EXIT_FAILURE,
		    "%s: no such module is loaded; see kldstat(8)", name);
	if (!is_installed(name))
		xo_warnx("%s: not in kern.module_path; it will move if loaded",
		    name);
}

/* Like kldunload(8), takes a name with or without its ".ko". */
static const struct rerand_status *
find_module(char *name, enum absent absent)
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
	check_absence(name, absent);
	return (NULL);
}

/* Returns those named that are loaded, or all without names, and then NULL. */
static const struct rerand_status **
select_modules(size_t count, char **names, enum absent absent)
{
	const struct rerand_status **selected;
	size_t found, i, total;

	read_state();
	total = count != 0 ? count : nmodules;
	if ((selected = calloc(total + 1, sizeof(*selected))) == NULL)
		xo_err(EXIT_FAILURE, "calloc");
	for (i = found = 0; i < total; i++) {
		selected[found] = count != 0 ? find_module(names[i], absent) :
					       &modules[i];
		found += selected[found] != NULL;
	}
	return (selected);
}

static bool
can_move(const struct rerand_status *rs)
{
	return (rs->rs_reason[0] == '\0');
}

static int
send_control(const char *sysctl, const char *name, struct rerand_control rc)
{
	strlcpy(rc.rc_name, name, sizeof(rc.rc_name));
	return (sysctlbyname(sysctl, NULL, NULL, &rc, sizeof(rc)));
}

static void
give_order(const char *name, struct rerand_control rc)
{
	if (send_control(RERAND_LATER_SYSCTL, name, rc) != 0)
		status_failed();
}

static bool
control(const char *name, struct rerand_control rc, bool may_be_absent)
{
	if (send_control(RERAND_CONTROL_SYSCTL, name, rc) == 0 ||
	    (may_be_absent && errno == ENOENT))
		return (true);
	if (errno == EPERM && kernel_integer("kern.securelevel") > 0)
		xo_warnx("%s: cannot be %s above securelevel 0", name,
		    rc.rc_enable ? "slowed" : "stopped");
	else if (errno == ENOENT)
		xo_warnx("%s: has just been unloaded", name);
	else
		xo_warn("%s", name);
	return (false);
}

/* Orders come first, so that a module which is loaded meanwhile is not missed.
 */
static int
control_each(size_t count, char **names, bool later, struct rerand_control rc)
{
	const struct rerand_status **selected, *rs;
	enum absent absent;
	int result = EXIT_SUCCESS;

	absent = !rc.rc_enable ? ABSENT_ORDERED :
	    later	       ? ABSENT_ANY :
				 ABSENT_NONE;
	if (count == 0)
		give_order("", rc);
	selected = select_modules(count, names, absent);
	for (size_t i = 0; (rs = selected[i]) != NULL; i++) {
		if (rc.rc_enable && count != 0 && !can_move(rs))
			xo_errx(EXIT_FAILURE, "%s: cannot move: %s",
			    rs->rs_name, rs->rs_reason);
	}
	for (size_t i = 0; i < count; i++) {
		if (absent != ABSENT_NONE)
			give_order(names[i], rc);
		if (!control(names[i], rc, absent != ABSENT_NONE))
			result = EXIT_FAILURE;
	}
	for (size_t i = 0; count == 0 && (rs = selected[i]) != NULL; i++) {
		if (can_move(rs) && !control(rs->rs_name, rc, true))
			result = EXIT_FAILURE;
	}
	free(selected);
	return (result);
}

static void
print_orders(void)
{
	xo_open_list("later");
	for (size_t i = 0; i < norders; i++) {
		xo_open_instance("later");
		xo_emit(
		    "Once loaded, {d:name/%s}{ke:name/%s} moves every {:period-ms/%u} ms.\n",
		    orders[i].rc_name[0] != '\0' ? orders[i].rc_name :
						   "every module",
		    orders[i].rc_name[0] != '\0' ? orders[i].rc_name : "ALL",
		    orders[i].rc_period_ms);
		xo_close_instance("later");
	}
	xo_close_list("later");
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
print_status(size_t count, char **names)
{
	const struct rerand_status **selected;

	selected = select_modules(count, names, ABSENT_NONE);
	xo_open_container("kldrerand");
	xo_emit("{T:/%-16s} {T:/%-7s} {T:/%9s} {T:/%10s} {T:/%7s} {T:/%6s} "
		"{T:/%7s} {T:/%7s} {T:/%4s}\n",
	    "Name", "Enabled", "Period/ms", "Moves", "Skipped", "Pinned",
	    "For/s", "NoStack", "Bits");
	xo_open_list("module");
	for (size_t i = 0; selected[i] != NULL; i++)
		print_module(selected[i]);
	xo_close_list("module");
	free(selected);
	if (count == 0)
		print_orders();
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
	struct rerand_control rc = { .rc_period_ms = RERAND_PERIOD_DEFAULT };
	const char *options;
	bool all, enable, later, status;
	int option;

	if ((argc = parse_libxo(argc, argv)) < 0)
		return (EXIT_USAGE);
	if (argc < 2)
		usage();
	optind = 2;
	if (strcmp(argv[1], "dump") == 0)
		return (dump_command(argc, argv));
	if (strcmp(argv[1], "symbols") == 0) {
		if (getopt(argc, argv, ":") != -1 || optind != argc - 1)
			usage();
		write_symbols(argv[optind]);
		return (EXIT_SUCCESS);
	}
	enable = strcmp(argv[1], "enable") == 0;
	status = strcmp(argv[1], "status") == 0;
	if (!enable && !status && strcmp(argv[1], "disable") != 0)
		usage();

	all = later = false;
	rc.rc_enable = enable;
	options = enable ? ":alp:" : status ? ":" : ":a";
	while ((option = getopt(argc, argv, options)) != -1) {
		if (option == 'a')
			all = true;
		else if (option == 'l')
			later = true;
		else if (option == 'p')
			rc.rc_period_ms = parse_period(optarg);
		else
			usage();
	}
	if (!status && all != (optind == argc))
		usage();

	if (status)
		return (print_status(argc - optind, argv + optind));
	return (control_each(argc - optind, argv + optind, later, rc));
}
