/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Tells which of the modules that the next boot loads its kernel would refuse.
 * The reasons are those of sys/security/cfi/cfi_link.c.
 */

#include <sys/param.h>
#include <sys/stat.h>

#include <security/cfi/cfi_admit.h>
#include <security/cfi/cfi_format.h>

#include <elf.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kldcheck.h"

static struct identity kernel;
static const char *module_path, *admit;
static u_int checked, refused;

char *
format(const char *pattern, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, pattern);
	if (vasprintf(&text, pattern, arguments) == -1)
		err(EXIT_TROUBLE, "vasprintf");
	va_end(arguments);
	return (text);
}

static bool
is_file(const char *path)
{
	struct stat status;

	return (stat(path, &status) == 0 && S_ISREG(status.st_mode));
}

static const char *
with_extension(const char *path)
{
	const char *longer = format("%s.ko", path);

	return (is_file(longer) ? longer : is_file(path) ? path : NULL);
}

static const char *
find_module(const char *name)
{
	char *directory, *rest = format("%s", module_path);
	const char *path = NULL;

	if (strchr(name, '/') != NULL)
		return (with_extension(name));
	while (path == NULL && (directory = strsep(&rest, ";")) != NULL)
		path = with_extension(format("%s/%s", directory, name));
	return (path);
}

static const char *
objection(struct identity module, bool admitted)
{
	if (module.type != ET_REL)
		return ("not a module for amd64");
	if (!kernel.has_policy)
		return (
		    module.has_policy ? "built for a kernel with CFI" : NULL);
	if (module.has_foreign_code && !admitted)
		return (module.has_policy ?
			"links code built without cfi-tables" :
			"built without cfi-tables");
	if (!module.has_policy)
		return (module.has_foreign_code ? NULL :
						  "its CFI policy is damaged");
	if (module.version != kernel.version)
		return ("built by another version of cfi-tables");
	if (module.kind != CFI_IMAGE_MODULE)
		return ("its CFI policy is damaged");
	if (module.kernel != kernel.kernel)
		return ("built for another kernel");
	return (NULL);
}

static void
check(const char *name, const char *origin)
{
	const char *path = find_module(name), *problem;
	struct identity module;

	if (path == NULL) {
		warnx("%s: %s: no file of this name, so not checked", origin,
		    name);
		return;
	}
	checked++;
	module = identify(path);
	problem = objection(module,
	    cfi_admit_lists(admit, strrchr(path, '/') + 1));
	if (problem != NULL) {
		printf("%s: %s: %s\n", origin, path, problem);
		refused++;
	} else if (kernel.has_policy && module.has_foreign_code)
		printf("%s: %s: admitted by " CFI_ADMIT_TUNABLE "\n", origin,
		    path);
}

/* rc.conf is a shell script, so only the shell can read it. */
static void
check_kld_list(const char *rc_conf)
{
	char name[MAXPATHLEN];
	FILE *list;

	if (rc_conf != NULL && access(rc_conf, R_OK) != 0)
		err(EXIT_TROUBLE, "%s", rc_conf);
	if (rc_conf != NULL &&
	    setenv("KLDCHECK_RC", realpath(rc_conf, name), 1) != 0)
		err(EXIT_TROUBLE, "setenv");
	list = popen(format("unset kld_list; { %s; } >&2; echo $kld_list",
			 rc_conf != NULL ?
			     ". \"$KLDCHECK_RC\"" :
			     ". /etc/rc.subr; load_rc_config kld"),
	    "r");
	if (list == NULL)
		err(EXIT_TROUBLE, "popen");
	while (fscanf(list, "%1023s", name) == 1)
		check(name, "kld_list");
	if (pclose(list) != 0)
		errx(EXIT_TROUBLE, "the shell cannot read %s",
		    rc_conf != NULL ? rc_conf : "rc.conf");
}

int
main(int argc, char *argv[])
{
	const char *loader_conf = "/boot/defaults/loader.conf";
	const char *directory = NULL, *rc_conf = NULL, *file;
	int option;

	while ((option = getopt(argc, argv, "k:l:r:")) != -1) {
		switch (option) {
		case 'k':
			directory = optarg;
			break;
		case 'l':
			loader_conf = optarg;
			break;
		case 'r':
			rc_conf = optarg;
			break;
		default:
			fprintf(stderr,
			    "usage: kldcheck [-k kernel] [-l loader.conf] [-r rc.conf] [module ...]\n");
			return (EXIT_TROUBLE);
		}
	}

	loader_conf_read(loader_conf);
	if (directory == NULL)
		directory = loader_conf_get("kernel", "kernel");
	if (strchr(directory, '/') == NULL)
		directory = format("/boot/%s", directory);
	file = format("%s/kernel", directory);
	kernel = identify(file);
	if (kernel.type != ET_EXEC)
		errx(EXIT_TROUBLE, "%s: not a kernel for amd64", file);
	module_path = format("%s;%s", directory,
	    loader_conf_get("module_path", "/boot/modules"));
	admit = loader_conf_get(CFI_ADMIT_TUNABLE, "");
	if (strlen(admit) >= CFI_ADMIT_SIZE) {
		warnx(
		    CFI_ADMIT_TUNABLE " is too long, so the kernel ignores it");
		admit = "";
	}

	if (optind == argc) {
		loader_conf_modules(check);
		check_kld_list(rc_conf);
	}
	for (int i = optind; i < argc; i++) {
		if (find_module(argv[i]) == NULL)
			errx(EXIT_TROUBLE, "%s: not found in %s", argv[i],
			    module_path);
		check(argv[i], "argument");
	}
	printf("%s would refuse %u of %u module%s%s\n", file, refused, checked,
	    checked == 1 ? "" : "s",
	    refused > 0 ? "; cfi_tables(4) says how to rebuild" : "");
	return (refused > 0 ? EXIT_REFUSED : EXIT_SUCCESS);
}
