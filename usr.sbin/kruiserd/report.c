/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Puts events into words, for syslog, standard error and a file of JSON lines.
 * The scanner has read hostile memory, so its events are not trusted either.
 */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "kruiserd.h"

static const struct {
	const char *name;
	enum {
		PLAIN,
		PAGE,
		OBJECT
	} detail;
	const char *text;
} wording[EVENT_KINDS] = {
	[EVENT_OVERFLOW] = { "overflow", OBJECT, "found by the monitor" },
	[EVENT_LOGGED_OVERFLOW] = { "overflow", OBJECT, "found by the kernel" },
	[EVENT_BAD_ENTRY] = { "tampered", PAGE, "its entry is impossible" },
	[EVENT_CHANGED_ENTRY] = { "tampered", PAGE,
	    "its entry changed while it was live" },
	[EVENT_OLD_VERSION] = { "tampered", PAGE, "its version went back" },
	[EVENT_NO_RECEIPT] = { "tampered", PAGE,
	    "it left the heap without its last check" },
	[EVENT_BAD_LOG] = { "tampered", PLAIN,
	    "the kernel's log of findings was altered" },
	[EVENT_RIVAL] = { "tampered", PLAIN,
	    "several arrays have a heartbeat; the one watched may be forged" },
	[EVENT_SILENCED] = { "silenced", PLAIN,
	    "the kernel runs, but its heartbeat has stopped" },
	[EVENT_OVERWRITTEN] = { "lost", PLAIN,
	    "the array was overwritten, or the guest reset without a shutdown" },
	[EVENT_REPLACED] = { "lost", PLAIN,
	    "another kernel has started without a shutdown" },
	[EVENT_TRUNCATED] = { "lost", PLAIN,
	    "the memory file was cut short, or its file system is full" },
	[EVENT_LOG_OVERRUN] = { "missed", PLAIN,
	    "some of the kernel's findings were overwritten unread" },
	[EVENT_WITHHELD] = { "missed", PLAIN,
	    "findings that were held back have gone with their kernel" },
	[EVENT_FLOOD] = { "flood", PLAIN,
	    "too many findings; others follow at one in 10 seconds" },
	[EVENT_FORGOTTEN] = { "flood", PLAIN,
	    "too many findings to remember; some may be reported again" },
	[EVENT_WATCHING] = { "watching", PLAIN, "a kernel has been found" },
	[EVENT_STOPPED] = { "stopped", PLAIN,
	    "the guest is paused, hung or switched off" },
	[EVENT_RESUMED] = { "resumed", PLAIN, "the heartbeat is back" },
	[EVENT_HALTED] = { "halted", PLAIN, "the kernel has shut down" },
	[EVENT_PANICKED] = { "panicked", PLAIN, "the kernel has panicked" },
	[EVENT_UNCONFIRMED] = { "unconfirmed", OBJECT,
	    "the kernel has not run since, so a reset may be the cause" },
	[EVENT_ABSENT] = { "absent", PLAIN,
	    "no kernel with options KRUISER is running" },
	[EVENT_OTHER_FORMAT] = { "unusable", PLAIN,
	    "an array has another format; use the kruiserd of that release" },
	[EVENT_MISFIT] = { "unusable", PLAIN,
	    "an array does not fit the memory; check the size below 4 GiB" },
	[EVENT_UNMAPPABLE] = { "unusable", PLAIN,
	    "the memory cannot be mapped; check kruiserd's resource limits" },
	[EVENT_UNWATCHED] = { "unwatched", PLAIN,
	    "the memory is gone, or kruiserd is ending" },
};

static const char *json;
static bool to_syslog;

/* Each line opens the file anew, so it can be rotated without a signal. */
static int
open_json(void)
{
	if (strcmp(json, "-") == 0)
		return (dup(STDOUT_FILENO));
	return (open(json, O_WRONLY | O_APPEND | O_CREAT, 0600));
}

void
report_open(const char *json_path, bool use_syslog)
{
	int fd;

	if ((json = json_path) != NULL) {
		if ((fd = open_json()) == -1)
			err(1, "%s", json);
		close(fd);
	}
	if ((to_syslog = use_syslog))
		openlog("kruiserd", LOG_PID, LOG_DAEMON);
}

void
say(int priority, const char *format, ...)
{
	char line[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	fprintf(stderr, "kruiserd: %s\n", line);
	if (to_syslog)
		syslog(priority, "%s", line);
}

static const char *__attribute__((format(printf, 4, 5)))
add(struct fields *fields, const char *key, bool quoted, const char *format,
    ...)
{
	struct field *field = &fields->field[fields->count++];
	va_list arguments;

	field->key = key;
	field->quoted = quoted;
	va_start(arguments, format);
	vsnprintf(field->value, sizeof(field->value), format, arguments);
	va_end(arguments);
	for (char *c = field->value; *c != '\0'; c++) {
		if (*c < ' ' || *c > '~')
			*c = '?';
	}
	return (field->value);
}

/* A byte that is intact is part of a secret, and shows as dots. */
static void
spell_bytes(const struct kruiser_finding *finding, char *text)
{
	for (unsigned i = 0; i < KRUISER_CANARY_SIZE; i++, text += 3) {
		if ((finding->kf_damaged & 1U << i) != 0)
			snprintf(text, 4, "%02x ",
			    (uint8_t)(finding->kf_found >> 8 * i));
		else
			memcpy(text, ".. ", 3);
	}
	text[-1] = '\0';
}

static void
describe_object(const struct event *event, struct fields *fields)
{
	const struct kruiser_finding *finding = &event->finding;
	const bool large = (finding->kf_flags & KRUISER_LARGE) != 0;
	const bool front = (finding->kf_flags & KRUISER_FRONT) != 0;
	char bytes[3 * KRUISER_CANARY_SIZE + 1];
	const char *name, *object;

	name = add(fields, large ? "malloc_type" : "zone", true, "%.*s",
	    (int)sizeof(event->name) - 1, event->name);
	object = add(fields, "object", true, "0x%" PRIx64, finding->kf_object);
	add(fields, "size", false, "%" PRIu32, finding->kf_size);
	add(fields, "offset", false, "%" PRId64,
	    front ? -(int64_t)KRUISER_CANARY_SIZE : finding->kf_size);
	spell_bytes(finding, bytes);
	add(fields, "bytes", true, "%s", bytes);
	add(fields, "found_by", true, "%s",
	    event->kind == EVENT_LOGGED_OVERFLOW ? "kernel" : "monitor");
	add(fields, "message", true,
	    "[%s] %s the %" PRIu32 " bytes at %s, %s %s; %s", bytes,
	    front ? "before" : "after", finding->kf_size, object,
	    large ? "malloc type" : "zone", name, wording[event->kind].text);
}

/* The message is the last field. */
void
describe(const struct guest *guest, const struct event *event,
    struct fields *fields)
{
	const char *page, *text = wording[event->kind].text;

	fields->count = 0;
	add(fields, "guest", true, "%s", guest->name);
	add(fields, "event", true, "%s", wording[event->kind].name);
	add(fields, "alarm", false, "%s",
	    event_is_alarm(event) ? "true" : "false");
	add(fields, "round", false, "%" PRIu64, event->round);
	add(fields, "objects", false, "%" PRIu64, event->objects);
	if (wording[event->kind].detail == PLAIN) {
		add(fields, "message", true, "%s", text);
		return;
	}
	page = add(fields, "page", true, "0x%" PRIx64,
	    (uint64_t)event->finding.kf_page * KRUISER_PAGE_SIZE);
	if (wording[event->kind].detail == PAGE)
		add(fields, "message", true, "page %s: %s", page, text);
	else
		describe_object(event, fields);
}

static void
print_json(FILE *file, const struct fields *fields)
{
	const struct field *field;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	fprintf(file, "{\"time\":%jd.%03ld", (intmax_t)now.tv_sec,
	    now.tv_nsec / 1000000);
	for (size_t i = 0; i < fields->count; i++) {
		field = &fields->field[i];
		fprintf(file, ",\"%s\":%s", field->key,
		    field->quoted ? "\"" : "");
		for (const char *c = field->value; *c != '\0'; c++) {
			if (*c == '"' || *c == '\\')
				putc('\\', file);
			putc(*c, file);
		}
		fputs(field->quoted ? "\"" : "", file);
	}
	fputs("}\n", file);
}

static bool
append_json(const struct fields *fields)
{
	FILE *file;
	int fd;

	if ((fd = open_json()) == -1)
		return (false);
	if ((file = fdopen(fd, "w")) == NULL) {
		close(fd);
		return (false);
	}
	print_json(file, fields);
	return (fclose(file) == 0);
}

bool
report(const struct guest *guest, const struct event *event)
{
	struct fields fields;

	describe(guest, event, &fields);
	say(event_is_alarm(event) ? LOG_CRIT : LOG_NOTICE, "%s: %s: %s",
	    guest->name, wording[event->kind].name,
	    fields.field[fields.count - 1].value);
	if (json == NULL || append_json(&fields))
		return (true);
	say(LOG_ERR, "%s: %s", json, strerror(errno));
	return (false);
}
