/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Sites that the operator has exempted, each with a line of loader.conf:
 *
 *	security.cfi.exempt.LABEL="KEY"
 *
 * The label is for people, and keeps one line from overriding another.  The key
 * is what counts, since a violation can come before there are any symbols.
 */

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/ctype.h>
#include <sys/kenv.h>
#include <sys/sbuf.h>

#include "cfi_violation.h"

#define TUNABLE	       "security.cfi.exempt"
#define KEY_DIGITS     16
#define MAX_EXEMPTIONS 32

static uint64_t CFI_SEALED keys[MAX_EXEMPTIONS] = { 0 };
static u_int CFI_SEALED nkeys = 0;

/*
 * A site and its thunk are in one binary, so the distance between them does not
 * depend on where that was loaded.  A function's returns share one key.
 */
uint64_t
cfi_site_key(const struct cfi_stray *stray)
{
	const struct cfi_set *set = stray->set;

	if (set == NULL)
		return (cfi_flow_part(stray->label, 1));
	return (cfi_flow_part(set->cs_node ^ set->cs_type,
	    stray->site - set->cs_thunk));
}

/* Returns what is wrong with a variable whose name starts with TUNABLE. */
static const char *
parse(const char *variable, uint64_t *key)
{
	const char *value = strchr(variable, '=');

	if (variable[sizeof(TUNABLE) - 1] != '.' || value == NULL)
		return ("the name must be " TUNABLE ".LABEL");
	value++;
	if (strlen(value) != KEY_DIGITS ||
	    strspn(value, "0123456789abcdefABCDEF") != KEY_DIGITS)
		return ("the value must be the " __XSTRING(
		    KEY_DIGITS) " hexadecimal digits from a violation's report");
	*key = strtouq(value, NULL, 16);
	return (NULL);
}

/*
 * Collects the keys from the loader's environment and the kernel's built-in
 * one.  FreeBSD wipes both once it has malloc(9).
 */
static u_int
collect(uint64_t found[static MAX_EXEMPTIONS], bool announce)
{
	u_int count = 0;

	for (int builtin = 0; builtin <= 1; builtin++) {
		const char *at = builtin ? kern_envp : md_envp;

		for (; at != NULL && *at != '\0'; at += strlen(at) + 1) {
			const char *problem;
			uint64_t key;

			if (strncmp(at, TUNABLE, sizeof(TUNABLE) - 1) != 0)
				continue;
			problem = parse(at, &key);
			if (problem == NULL && count == MAX_EXEMPTIONS)
				problem = "at most " __XSTRING(
				    MAX_EXEMPTIONS) " sites can be exempt";
			if (problem == NULL)
				found[count++] = key;
			if (announce && problem == NULL)
				printf("cfi: exempt from checks: %s\n", at);
			else if (announce)
				printf("cfi: ignoring %s: %s\n", at, problem);
		}
	}
	return (count);
}

static bool
contains(const volatile uint64_t *array, u_int count, uint64_t key)
{
	while (count > 0)
		if (array[--count] == key)
			return (true);
	return (false);
}

bool
cfi_exempt_requested(uint64_t key)
{
	uint64_t found[MAX_EXEMPTIONS];

	return (contains(found, collect(found, false), key));
}

bool
cfi_exempt_sealed(uint64_t key)
{
	return (contains(keys, nkeys, key));
}

void
cfi_exempt_seal(void)
{
	uint64_t found[MAX_EXEMPTIONS];
	u_int count = collect(found, true);

	cfi_write(keys, found, count * sizeof(*found));
	cfi_write(&nkeys, &count, sizeof(count));
}

void
cfi_exempt_advise(const char *what, const char *site_name, uint64_t key)
{
	char label[CFI_NAME_SIZE];

	/* The loader allows little else in a name. */
	strlcpy(label, site_name, sizeof(label));
	for (char *c = label; *c != '\0'; c++)
		if (!isalpha(*c) && !isdigit(*c) && *c != '_')
			*c = '.';
	printf(
	    "cfi: if the %s is legal, exempt this site in loader.conf:\n" TUNABLE
	    ".%s=\"" CFI_KEY_FORMAT "\"\n",
	    what, label, key);
}

static int
sysctl_exemptions(SYSCTL_HANDLER_ARGS)
{
	struct sbuf sb;
	int error;

	sbuf_new_for_sysctl(&sb, NULL, 128, req);
	for (u_int i = 0; i < nkeys; i++)
		sbuf_printf(&sb, "%s" CFI_KEY_FORMAT, i > 0 ? " " : "",
		    keys[i]);
	error = sbuf_finish(&sb);
	sbuf_delete(&sb);
	return (error);
}
SYSCTL_PROC(_security_cfi, OID_AUTO, exemptions,
    CTLTYPE_STRING | CTLFLAG_RD | CTLFLAG_MPSAFE, NULL, 0, sysctl_exemptions,
    "A", "The keys of the sites that are exempt");
