/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Opens a guest's memory, read-only, and offers it to the scanner; and again
 * whenever the name comes to mean other memory, or none.
 */

#include <sys/param.h>
#ifdef __FreeBSD__
#include <sys/capsicum.h>
#endif
#include <sys/socket.h>
#include <sys/stat.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "kruiserd.h"

#define HIGH_MEMORY (4ULL << 30)
/* QEMU's q35 machine keeps less than the first whole, else the second. */
#define Q35_WHOLE   0xb0000000
#define Q35_LOW	    0x80000000

/* The file has no hole: what does not fit below the devices follows at once. */
static const char *
file_layout(int fd, uint64_t low, struct layout *layout)
{
	struct stat status;
	uint64_t size;

	if (fstat(fd, &status) != 0)
		return (strerror(errno));
	if (!S_ISREG(status.st_mode))
		return ("not a regular file");
	size = status.st_size - status.st_size % KRUISER_PAGE_SIZE;
	if (low == 0)
		low = size < Q35_WHOLE ? size : Q35_LOW;
	if (size > 0)
		layout->segments[layout->nsegments++] = (struct segment){ 0,
			MIN(size, low), 0 };
	if (size > low)
		layout->segments[layout->nsegments++] = (struct segment){
			HIGH_MEMORY, size - low, low
		};
	return (NULL);
}

static const char *
find_layout(const struct guest *guest, int fd, struct layout *layout)
{
	const char *problem;

#ifdef __FreeBSD__
	cap_rights_t rights;

	/* vmm(4) obeys any ioctl(2), even on a descriptor that is read-only. */
	cap_rights_init(&rights, CAP_FSTAT, CAP_MMAP_R);
	if (cap_rights_limit(fd, &rights) != 0)
		return (strerror(errno));
	if (guest->path == NULL)
		problem = bhyve_layout(guest->name, layout);
	else
#endif
		problem = file_layout(fd, guest->low, layout);
	if (problem != NULL)
		return (problem);
	if (layout->nsegments == 0)
		return ("it has no memory");
	if (layout_end(layout) > MAX_ADDRESS)
		return ("its memory reaches past the limit of 1 TiB");
	return (NULL);
}

/* A destroyed machine's descriptor fails here, even if its number is reused. */
static bool
same_file(int one, int other)
{
	struct stat a, b;

	if (one == -1 || other == -1)
		return (one == other);
	return (fstat(one, &a) == 0 && fstat(other, &b) == 0 &&
	    a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

/* Never waits: the scanner may be waiting for the keeper to read. */
static bool
send_offer(int channel, struct offer *offer, int fd)
{
	struct pollfd room = { .fd = channel, .events = POLLOUT };
	struct iovec data = { offer, sizeof(*offer) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	union offer_control control = { .header = {
					    .cmsg_len = CMSG_LEN(sizeof(fd)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS,
					} };

	if (fd != -1) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control.space);
	}
	return (poll(&room, 1, 0) == 1 &&
	    sendmsg(channel, &message, 0) == sizeof(*offer));
}

void
source_refresh(struct guest *guest, size_t index, int channel)
{
	struct offer offer = { .guest = index };
	char device[sizeof("/dev/vmm/") + MAX_GUEST_NAME];
	const char *path, *problem;
	int fd, spare;

	snprintf(device, sizeof(device), "/dev/vmm/%s", guest->name);
	path = guest->path != NULL ? guest->path : device;
	spare = fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	problem = fd == -1 ? strerror(errno) :
			     find_layout(guest, fd, &offer.layout);
	if (problem != NULL) {
		if (strcmp(problem, guest->problem) != 0)
			say(LOG_WARNING, "%s: %s: %s; waiting", guest->name,
			    path, problem);
		memset(&offer.layout, 0, sizeof(offer.layout));
		fd = -1;
	}
	snprintf(guest->problem, sizeof(guest->problem), "%s",
	    problem != NULL ? problem : "");

	if ((!same_file(fd, guest->fd) ||
		memcmp(&offer.layout, &guest->layout, sizeof(guest->layout)) !=
		    0) &&
	    send_offer(channel, &offer, fd)) {
		if (guest->fd != -1)
			close(guest->fd);
		guest->fd = fd;
		guest->layout = offer.layout;
	}
	if (spare != -1 && spare != guest->fd)
		close(spare);
}
