/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: fuse_server DIRECTORY
 *
 * Mounts a FUSE file system with one file, "data", held in memory, and serves
 * it in the background until it is unmounted.  FreeBSD installs no header for
 * the protocol, so the few messages of version 7.23 that this needs are here.
 */

#include <sys/param.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROOT_NODE    1
#define FILE_NODE    2
#define MOST_WRITTEN 65536
#define SETS_SIZE    (1 << 3)

enum {
	LOOKUP = 1,
	FORGET = 2,
	GETATTR = 3,
	SETATTR = 4,
	OPEN = 14,
	READ = 15,
	WRITE = 16,
	RELEASE = 18,
	INIT = 26,
	DESTROY = 38
};

struct attributes {
	uint64_t node, size, blocks, times[3];
	uint32_t nanoseconds[3], mode, links, owners[2], device, block_size,
	    flags;
};

static struct {
	uint32_t length, operation;
	uint64_t id, node;
	uint32_t credentials[4];
	union {
		char name[NAME_MAX + 1];
		struct {
			uint32_t which, unused;
			uint64_t handle, size;
		} set;
		struct {
			uint64_t handle, offset;
			uint32_t size, unused[5];
			char bytes[MOST_WRITTEN];
		} io;
	};
} request;

static char contents[32 << 20];
static size_t size;
static int device;

static void
reply(int error, void *body, size_t length)
{
	struct {
		uint32_t length;
		int32_t error;
		uint64_t id;
	} header = { sizeof(header) + length, -error, request.id };
	struct iovec parts[] = { { &header, sizeof(header) },
		{ body, length } };

	if (writev(device, parts, nitems(parts)) == -1)
		err(1, "reply");
}

/* A lookup's reply is the same as the others', after three more words. */
static void
describe(uint64_t node, size_t skip)
{
	struct {
		uint64_t node, generation, lifetimes[3];
		struct attributes attributes;
	} body = { .node = node,
		.attributes = { .node = node,
		    .size = size,
		    .mode = node == ROOT_NODE ? S_IFDIR | 0700 : S_IFREG | 0600,
		    .links = 1 } };

	reply(0, (char *)&body + skip, sizeof(body) - skip);
}

static int
resize(uint64_t wanted)
{
	if (wanted > sizeof(contents))
		return (ENOSPC);
	if (wanted < size)
		memset(contents + wanted, 0, size - wanted);
	size = wanted;
	return (0);
}

/* Returns an error that is still to be sent, or 0. */
static int
serve(void)
{
	uint32_t words[16] = { 0 };
	size_t offset = MIN(request.io.offset, size);

	switch (request.operation) {
	case INIT:
		words[0] = 7;
		words[1] = 23;
		words[5] = MOST_WRITTEN;
		reply(0, words, sizeof(words));
		return (0);
	case LOOKUP:
		if (strcmp(request.name, "data") != 0)
			return (ENOENT);
		describe(FILE_NODE, 0);
		return (0);
	case SETATTR:
		if ((request.set.which & SETS_SIZE) &&
		    resize(request.set.size) != 0)
			return (ENOSPC);
		/* FALLTHROUGH */
	case GETATTR:
		describe(request.node, 3 * sizeof(uint64_t));
		return (0);
	case OPEN:
		reply(0, words, 4 * sizeof(*words));
		return (0);
	case READ:
		reply(0, contents + offset,
		    MIN(request.io.size, size - offset));
		return (0);
	case WRITE:
		if (resize(MAX(size, request.io.offset + request.io.size)) != 0)
			return (ENOSPC);
		memcpy(contents + request.io.offset, request.io.bytes,
		    request.io.size);
		words[0] = request.io.size;
		reply(0, words, 2 * sizeof(*words));
		return (0);
	case RELEASE:
	case DESTROY:
		reply(0, NULL, 0);
		return (0);
	case FORGET:
		return (0);
	default:
		return (ENOSYS);
	}
}

static void
mount_at(const char *directory)
{
	char number[16];
	const char *options[] = { "fstype", "fusefs", "fspath", directory,
		"from", "/dev/fuse", "fd", number };
	struct iovec list[nitems(options)];

	snprintf(number, sizeof(number), "%d", device);
	for (size_t i = 0; i < nitems(options); i++)
		list[i] = (struct iovec){ __DECONST(char *, options[i]),
			strlen(options[i]) + 1 };
	if (nmount(list, nitems(list), 0) != 0)
		err(1, "%s", directory);
}

int
main(int argc, char **argv)
{
	int error;

	if (argc != 2)
		errx(2, "usage: fuse_server directory");
	if ((device = open("/dev/fuse", O_RDWR)) == -1)
		err(1, "/dev/fuse");
	mount_at(argv[1]);
	if (daemon(0, 0) != 0)
		err(1, "daemon");
	while (read(device, &request, sizeof(request)) > 0) {
		if ((error = serve()) != 0)
			reply(error, NULL, 0);
	}
	return (errno != ENODEV);
}
