/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Runs the user's program for each alarm, one at a time for each guest, so that
 * a guest can neither fill the process table nor delay another's alarms.  No
 * shell is involved, and what a guest can choose is only in the environment.
 */

#include <sys/wait.h>

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "kruiserd.h"

void
command_queue(struct guest *guest, const struct event *event)
{
	if (guest->queued < MAX_QUEUED) {
		guest->queue[(guest->head + guest->queued++) % MAX_QUEUED] =
		    *event;
		return;
	}
	if (!guest->skipping)
		say(LOG_ERR,
		    "%s: %d alarms are waiting for the command; skipping more",
		    guest->name, MAX_QUEUED);
	guest->skipping = true;
}

static void __attribute__((noreturn))
become(const char *program, const struct guest *guest,
    const struct event *event)
{
	struct fields fields;
	char name[64];

	describe(guest, event, &fields);
	for (size_t i = 0; i < fields.count; i++) {
		snprintf(name, sizeof(name), "KRUISER_%s", fields.field[i].key);
		for (char *c = name; *c != '\0'; c++)
			*c = (char)toupper(*c);
		setenv(name, fields.field[i].value, 1);
	}
	signal(SIGPIPE, SIG_DFL);
	/* Standard output may be carrying JSON. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	execl(program, program, guest->name, getenv("KRUISER_EVENT"),
	    (char *)NULL);
	say(LOG_ERR, "%s: %s", program, strerror(errno));
	_exit(127);
}

bool
command_advance(struct guest *guest, const char *program)
{
	int status;

	if (guest->command > 0) {
		if (waitpid(guest->command, &status, WNOHANG) <= 0)
			return (true);
		if (WIFSIGNALED(status))
			say(LOG_ERR, "%s: %s was ended by signal %d",
			    guest->name, program, WTERMSIG(status));
		else if (WEXITSTATUS(status) != 0)
			say(LOG_ERR, "%s: %s exited with status %d",
			    guest->name, program, WEXITSTATUS(status));
		guest->command = 0;
	}
	if (guest->queued == 0) {
		guest->skipping = false;
		return (false);
	}
	if ((guest->command = fork()) == 0)
		become(program, guest, &guest->queue[guest->head]);
	if (guest->command == -1) {
		say(LOG_ERR, "fork: %s; trying again", strerror(errno));
		return (true);
	}
	guest->head = (guest->head + 1) % MAX_QUEUED;
	guest->queued--;
	return (true);
}
