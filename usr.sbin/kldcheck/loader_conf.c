/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Reads loader.conf(5) and the files that it names, in the boot loader's order.
 */

#include <sys/param.h>
#include <sys/queue.h>

#include <err.h>
#include <errno.h>
#include <glob.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <stringlist.h>

#include "kldcheck.h"

#define BLANKS	"[[:space:]]*"
#define WORD	"[-[:alnum:]_.]+"
#define SETTING "(" WORD ")" BLANKS "=" BLANKS "(\"([^\"]*)\"|(" WORD "))"
#define LINE	"^" BLANKS "(" SETTING BLANKS ")?(#.*)?$"
enum {
	LINE_NAME = 2,
	LINE_QUOTED = 4,
	LINE_BARE,
	LINE_GROUPS
};

/* An escaped character, ${name} or $name. */
#define SPECIAL "\\\\(.)|\\$\\{([^}]+)\\}|\\$(" WORD ")"
enum {
	SPECIAL_ESCAPED = 1,
	SPECIAL_BRACED,
	SPECIAL_BARE,
	SPECIAL_GROUPS
};

struct variable {
	STAILQ_ENTRY(variable) link;
	const char *name;
	const char *value;
	const char *origin;
};

static STAILQ_HEAD(, variable) variables = STAILQ_HEAD_INITIALIZER(variables);
static StringList *files_read;
static regex_t line_syntax, special_syntax;

static struct variable *
find(const char *name)
{
	struct variable *variable;

	STAILQ_FOREACH (variable, &variables, link)
		if (strcmp(variable->name, name) == 0)
			break;
	return (variable);
}

const char *
loader_conf_get(const char *name, const char *otherwise)
{
	const struct variable *variable = find(name);

	return (variable != NULL ? variable->value : otherwise);
}

static void
set(const char *name, const char *value, const char *origin)
{
	struct variable *variable = find(name);

	if (variable == NULL) {
		if ((variable = malloc(sizeof(*variable))) == NULL)
			err(EXIT_TROUBLE, "malloc");
		variable->name = name;
		STAILQ_INSERT_TAIL(&variables, variable, link);
	}
	variable->value = value;
	variable->origin = origin;
}

/* The text of whichever of two groups matched. */
static char *
either(const char *text, regmatch_t a, regmatch_t b)
{
	regmatch_t group = a.rm_so != -1 ? a : b;

	return (format("%.*s", (int)(group.rm_eo - group.rm_so),
	    text + group.rm_so));
}

static char *
expand(const char *text)
{
	regmatch_t match[SPECIAL_GROUPS];
	const char *done = "";

	for (; regexec(&special_syntax, text, nitems(match), match, 0) == 0;
	    text += match[0].rm_eo) {
		regmatch_t escaped = match[SPECIAL_ESCAPED];

		done = format("%s%.*s%s", done, (int)match[0].rm_so, text,
		    escaped.rm_so != -1 ?
			either(text, escaped, escaped) :
			loader_conf_get(either(text, match[SPECIAL_BRACED],
					    match[SPECIAL_BARE]),
			    ""));
	}
	return (format("%s%s", done, text));
}

static void
parse(FILE *file, const char *path)
{
	regmatch_t match[LINE_GROUPS];
	char *line = NULL;
	size_t size = 0;

	for (u_int number = 1; getline(&line, &size, file) != -1; number++) {
		if (regexec(&line_syntax, line, nitems(match), match, 0) != 0)
			warnx("%s:%u: malformed line, which the loader ignores",
			    path, number);
		else if (match[LINE_NAME].rm_so != -1)
			set(either(line, match[LINE_NAME], match[LINE_NAME]),
			    expand(either(line, match[LINE_QUOTED],
				match[LINE_BARE])),
			    format("%s:%u", path, number));
	}
	if (ferror(file))
		err(EXIT_TROUBLE, "%s", path);
	free(line);
}

static void
for_each_word(const char *variable, void (*visit)(const char *))
{
	char *word, *rest = format("%s", loader_conf_get(variable, ""));

	while ((word = strsep(&rest, " \t")) != NULL)
		if (*word != '\0')
			visit(word);
}

static void
read_file(const char *path)
{
	FILE *file;

	if (sl_find(files_read, path) != NULL)
		return;
	if ((file = fopen(path, "r")) == NULL) {
		/* Only the first file has to exist. */
		if (errno == ENOENT && files_read->sl_cur > 0)
			return;
		err(EXIT_TROUBLE, "%s", path);
	}
	if (sl_add(files_read, format("%s", path)) != 0)
		err(EXIT_TROUBLE, "sl_add");
	set("loader_conf_files", "", path);
	parse(file, path);
	fclose(file);
	for_each_word("loader_conf_files", read_file);
}

static void
read_directory(const char *path)
{
	glob_t found;

	/* The loader does not sort them either. */
	if (glob(format("%s/*.conf", path), GLOB_NOSORT, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			read_file(found.gl_pathv[i]);
	globfree(&found);
}

void
loader_conf_read(const char *path)
{
	if ((files_read = sl_init()) == NULL ||
	    regcomp(&line_syntax, LINE, REG_EXTENDED) != 0 ||
	    regcomp(&special_syntax, SPECIAL, REG_EXTENDED) != 0)
		errx(EXIT_TROUBLE, "out of memory");
	read_file(path);
	for_each_word("loader_conf_dirs", read_directory);
	for_each_word("local_loader_conf_files", read_file);
}

static bool
is_blacklisted(const char *module)
{
	char *word,
	    *rest = format("%s", loader_conf_get("module_blacklist", ""));

	while ((word = strsep(&rest, ";, \t")) != NULL)
		if (strcmp(word, module) == 0)
			return (true);
	return (false);
}

void
loader_conf_modules(void (*visit)(const char *name, const char *origin))
{
	const struct variable *variable;

	STAILQ_FOREACH (variable, &variables, link) {
		const char *suffix = strrchr(variable->name, '_'), *key, *name;

		if (suffix == NULL || strcmp(suffix, "_load") != 0 ||
		    strcasecmp(variable->value, "YES") != 0)
			continue;
		key = format("%.*s", (int)(suffix - variable->name),
		    variable->name);
		name = loader_conf_get(format("%s_name", key), key);

		/* A file with a type is data: entropy, firmware, a disk image.
		 */
		if (find(format("%s_type", key)) == NULL &&
		    !is_blacklisted(name))
			visit(name, variable->origin);
	}
}
