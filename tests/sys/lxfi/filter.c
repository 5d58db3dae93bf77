/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: filter name first rest
 *
 * Succeeds if that accept filter holds back a connection on the loopback
 * interface after the first bytes, and lets it through after the rest.
 */

#include <sys/socket.h>

#include <netinet/in.h>

#include <err.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static int
arrives(int listener, int client, const char *text, int milliseconds)
{
	struct pollfd waiting = { listener, POLLIN, 0 };

	if (write(client, text, strlen(text)) < 0)
		err(1, "write");
	return (poll(&waiting, 1, milliseconds) == 1);
}

int
main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *name = (struct sockaddr *)&address;
	struct accept_filter_arg filter = { "", "" };
	socklen_t size = sizeof(address);
	int client, listener;

	if (argc != 4)
		errx(2, "usage: filter name first rest");
	strlcpy(filter.af_name, argv[1], sizeof(filter.af_name));
	listener = socket(PF_INET, SOCK_STREAM, 0);
	client = socket(PF_INET, SOCK_STREAM, 0);
	if (bind(listener, name, size) != 0 || listen(listener, 1) != 0 ||
	    setsockopt(listener, SOL_SOCKET, SO_ACCEPTFILTER, &filter,
		sizeof(filter)) != 0 ||
	    getsockname(listener, name, &size) != 0 ||
	    connect(client, name, size) != 0)
		err(1, "%s", argv[1]);
	if (arrives(listener, client, argv[2], 500))
		errx(1, "the connection came early");
	if (!arrives(listener, client, argv[3], 20000))
		errx(1, "the connection never came");
	return (0);
}
