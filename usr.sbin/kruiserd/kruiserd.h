/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * kruiserd is two processes.  The keeper opens the guests' memory, and reports;
 * the scanner reads that memory, and can do nothing else.
 *
 *	keeper				scanner, in capability mode
 *	source.c, bhyve.c  -- offer ->	scanner.c
 *	report.c, command.c <- event --	watch.h
 */

#ifndef _KRUISERD_KRUISERD_H_
#define _KRUISERD_KRUISERD_H_

#include <sys/types.h>
#include <sys/socket.h>

#include "watch.h"

#define MAX_GUESTS     256
#define MAX_GUEST_NAME 64
#define MAX_QUEUED     256

struct guest {
	char name[MAX_GUEST_NAME + 1];
	const char *path; /* NULL for bhyve */
	uint64_t low;	  /* memory below 4 GiB, or 0 for QEMU's default */

	/* source.c: what the scanner has now. */
	int fd;
	struct layout layout;
	char problem[128];

	/* command.c */
	pid_t command;
	struct event queue[MAX_QUEUED];
	size_t head;
	size_t queued;
	bool skipping;
};

/* Comes with a descriptor, unless it has no segments and takes memory away. */
struct offer {
	size_t guest;
	struct layout layout;
};

union offer_control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

/* An event as text.  Every value is printable ASCII. */
struct fields {
	size_t count;
	struct field {
		const char *key;
		char value[256];
		bool quoted;
	} field[16];
};

/* kruiserd.c */
uint64_t milliseconds(void);

/* source.c */
void source_refresh(struct guest *, size_t index, int channel);

/* bhyve.c; returns NULL, or what is wrong. */
const char *bhyve_layout(const char *name, struct layout *);

/* scanner.c */
void scanner_run(int channel, size_t nguests, const struct settings *);

/* report.c */
void report_open(const char *json_path, bool use_syslog);
void say(int priority, const char *, ...) __attribute__((format(printf, 2, 3)));
void describe(const struct guest *, const struct event *, struct fields *);
/* False if the JSON could not be written. */
bool report(const struct guest *, const struct event *);

/* command.c */
void command_queue(struct guest *, const struct event *);
/* Returns whether the guest still has a command running. */
bool command_advance(struct guest *, const char *program);

#endif /* !_KRUISERD_KRUISERD_H_ */
