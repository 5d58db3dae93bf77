/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * kruiserd(8): the command line, and the keeper's loop.
 */

#include <sys/socket.h>
#include <sys/wait.h>

#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "kruiserd.h"

#define REFRESH_MS 250
/* How long the end waits for commands. */
#define LINGER_MS  5000

#define NAME_CHARACTERS \
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

static struct guest *guests;
static size_t nguests;
static const char *program;
static bool unwritten;
static volatile sig_atomic_t ending;

uint64_t
milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return ((uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000);
}

static void __attribute__((noreturn))
usage(void)
{
	fputs("usage: kruiserd [-cn] [-i milliseconds] [-j file] [-t seconds] "
	      "[-x program]\n"
	      "                name[[:mebibytes]=file] ...\n",
	    stderr);
	exit(2);
}

/* The text must go on with the given character. */
static uint64_t
number(const char *what, const char *text, char next, unsigned long least,
    unsigned long most)
{
	size_t length = strspn(text, "0123456789");
	unsigned long value = strtoul(text, NULL, 10);

	if (length == 0 || text[length] != next || value < least ||
	    value > most)
		errx(2, "%s: %s must be from %lu to %lu", text, what, least,
		    most);
	return (value);
}

static void
add_guest(const char *word)
{
	struct guest *guest = &guests[nguests];
	size_t length = strspn(word, NAME_CHARACTERS);

	if (length == 0 || length > MAX_GUEST_NAME || *word == '-' ||
	    strchr(":=", word[length]) == NULL)
		errx(2,
		    "%s: expected NAME or NAME=FILE, where a name is up to %d "
		    "letters, digits and ._-",
		    word, MAX_GUEST_NAME);
	memcpy(guest->name, word, length);
	guest->fd = -1;
	if (word[length] == ':')
		guest->low = number("the mebibytes below 4 GiB, before =FILE,",
				 word + length + 1, '=', 1, 4096)
		    << 20;
	if (word[length] != '\0' &&
	    *(guest->path = strchr(word, '=') + 1) == '\0')
		errx(2, "%s: the file is missing", word);
#ifndef __FreeBSD__
	if (guest->path == NULL)
		errx(2, "%s: this host has no bhyve; use %s=FILE", word, word);
#endif
	for (size_t i = 0; i < nguests; i++) {
		if (strcmp(guests[i].name, guest->name) == 0)
			errx(2, "%s: two guests have this name", guest->name);
	}
	nguests++;
}

/* SIGCHLD only interrupts poll(2). */
static void
on_signal(int signal_number)
{
	if (signal_number != SIGCHLD)
		ending = 1;
}

static void
handle_endings(void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler,
		.sa_flags = SA_RESTART };

	sigaction(SIGCHLD, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/* False once the scanner has ended, or makes no sense. */
static bool
take_event(int channel)
{
	struct event event;

	if (recv(channel, &event, sizeof(event), MSG_WAITALL) !=
		sizeof(event) ||
	    event.guest >= nguests || event.kind >= EVENT_KINDS)
		return (false);
	unwritten |= !report(&guests[event.guest], &event);
	if (program != NULL && event_is_alarm(&event))
		command_queue(&guests[event.guest], &event);
	return (true);
}

static bool
advance_commands(void)
{
	bool running = false;

	for (size_t i = 0; i < nguests; i++)
		running |= command_advance(&guests[i], program);
	return (running);
}

static void
keep(int channel)
{
	struct pollfd events = { .fd = channel, .events = POLLIN };
	uint64_t refresh_at = 0;

	do {
		if (ending) {
			shutdown(channel, SHUT_WR);
		} else if (milliseconds() >= refresh_at) {
			refresh_at = milliseconds() + REFRESH_MS;
			for (size_t i = 0; i < nguests; i++)
				source_refresh(&guests[i], i, channel);
		}
		advance_commands();
	} while (poll(&events, 1, REFRESH_MS) != 1 || take_event(channel));
}

static int
finish(pid_t scanner, int channel)
{
	uint64_t deadline = milliseconds() + LINGER_MS;
	int status = -1;

	close(channel);
	waitpid(scanner, &status, 0);
	if (status != 0 || !ending)
		say(LOG_CRIT, "the scanner has failed; no guest is watched");
	while (advance_commands() && milliseconds() < deadline)
		poll(NULL, 0, LISTEN_MS);
	return (status != 0 || !ending || unwritten);
}

int
main(int argc, char **argv)
{
	struct settings settings = { .interval = 100, .timeout = 5000 };
	const char *json = NULL;
	bool check_only = false, use_syslog = true;
	pid_t scanner;
	int channel[2], option;

	while ((option = getopt(argc, argv, "ci:j:nt:x:")) != -1) {
		switch (option) {
		case 'c':
			check_only = true;
			break;
		case 'i':
			settings.interval = number("the interval", optarg, '\0',
			    0, 3600000);
			break;
		case 'j':
			json = optarg;
			break;
		case 'n':
			use_syslog = false;
			break;
		case 't':
			settings.timeout = 1000 *
			    number("the time-out", optarg, '\0', 1, 3600);
			break;
		case 'x':
			if (access(program = optarg, X_OK) != 0)
				err(2, "-x takes a program's path: %s", optarg);
			break;
		default:
			usage();
		}
	}
	if (optind == argc)
		usage();
	if (argc - optind > MAX_GUESTS)
		errx(2, "more than %d guests; run another kruiserd",
		    MAX_GUESTS);
	guests = zeroed((size_t)(argc - optind), sizeof(*guests));
	while (optind < argc)
		add_guest(argv[optind++]);
	report_open(json, use_syslog);
	if (check_only)
		return (0);

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
		err(1, "socketpair");
	signal(SIGPIPE, SIG_IGN);
	handle_endings(on_signal);
	if ((scanner = fork()) == -1)
		err(1, "fork");
	if (scanner == 0) {
		handle_endings(SIG_IGN);
		close(channel[0]);
		scanner_run(channel[1], nguests, &settings);
		return (0);
	}
	close(channel[1]);
	keep(channel[0]);
	return (finish(scanner, channel[0]));
}
