/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The process that reads guests.  It maps what the keeper offers, gives each
 * guest a step in turn, and ends when the keeper has no more to say.
 */

#include <sys/param.h>
#ifdef __FreeBSD__
#include <sys/capsicum.h>
#endif
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <err.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "kruiserd.h"

/* At the end: time for a last round, and for a beat to confirm its findings. */
#define FAREWELL_MS 300

static struct watch *watches;
static int keeper;

static sigjmp_buf before_fault;
static volatile sig_atomic_t reading;

static void
send_event(struct watch *watch, const struct event *event)
{
	struct event addressed = *event;

	addressed.guest = (uint32_t)(watch - watches);
	if (write(keeper, &addressed, sizeof(addressed)) != sizeof(addressed))
		err(1, "the scanner cannot report");
}

/*
 * A file that shrinks makes its mapping fault.  FreeBSD then sends SIGSEGV or
 * SIGBUS, by file system.  Any other fault is a bug, and stays fatal.
 */
static void
on_fault(int number, siginfo_t *fault, void *context)
{
	const struct memory *memory;

	(void)context;
	if (reading != 0) {
		memory = &watches[reading - 1].memory;
		for (size_t i = 0; i < memory->layout.nsegments; i++) {
			if ((uintptr_t)fault->si_addr -
				(uintptr_t)memory->mappings[i] <
			    memory->layout.segments[i].size)
				siglongjmp(before_fault, 1);
		}
	}
	signal(number, SIG_DFL);
	raise(number);
}

static uint64_t
step(size_t guest)
{
	uint64_t next;

	if (watches[guest].memory.layout.nsegments == 0)
		return (UINT64_MAX);
	if (sigsetjmp(before_fault, 0) == 0) {
		reading = (sig_atomic_t)guest + 1;
		next = watch_step(&watches[guest], milliseconds());
	} else {
		watch_drop(&watches[guest], EVENT_TRUNCATED, milliseconds());
		next = milliseconds() + LISTEN_MS;
	}
	reading = 0;
	return (next);
}

static void
unmap(struct memory *memory)
{
	for (size_t i = 0; i < memory->layout.nsegments; i++)
		munmap(memory->mappings[i], memory->layout.segments[i].size);
}

/* The mapping outlives the machine, so its last words can still be read. */
static void
let_go(size_t guest)
{
	struct watch *watch = &watches[guest];

	if (watch->memory.layout.nsegments == 0)
		return;
	watch->listen_at = 0;
	step(guest);
	watch_end(watch, milliseconds());
	unmap(&watch->memory);
	memset(watch, 0, sizeof(*watch));
}

static bool
map(struct memory *memory, const struct layout *layout, int fd)
{
	const struct segment *segment;
	void *mapping;

	for (size_t i = 0; i < layout->nsegments; i++) {
		segment = &layout->segments[i];
		mapping = mmap(NULL, segment->size, PROT_READ, MAP_SHARED, fd,
		    (off_t)segment->offset);
		if (mapping == MAP_FAILED) {
			unmap(memory);
			memory->layout.nsegments = 0;
			return (false);
		}
		memory->mappings[i] = mapping;
		memory->layout.segments[memory->layout.nsegments++] = *segment;
	}
	return (true);
}

/* False once the keeper has finished. */
static bool
take_offer(const struct settings *settings)
{
	struct offer offer;
	union offer_control control;
	struct iovec data = { &offer, sizeof(offer) };
	struct msghdr message = { .msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control.space) };
	struct watch *watch;
	int fd = -1;

	if (recvmsg(keeper, &message, MSG_WAITALL) != sizeof(offer))
		return (false);
	let_go(offer.guest);
	if (offer.layout.nsegments == 0)
		return (true);
	if (CMSG_FIRSTHDR(&message) != NULL)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	watch = &watches[offer.guest];
	watch->settings = settings;
	watch->emit = send_event;
	if (map(&watch->memory, &offer.layout, fd))
		watch_start(watch, milliseconds());
	else
		send_event(watch, &(struct event){ .kind = EVENT_UNMAPPABLE });
	close(fd);
	return (true);
}

static void
confine(void)
{
	/* A core file would hold the guests' memory. */
	const struct rlimit none = { 0, 0 };

	if (setrlimit(RLIMIT_CORE, &none) != 0)
		err(1, "setrlimit");
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
#ifdef __FreeBSD__
	cap_rights_t rights;

	if (cap_rights_limit(keeper,
		cap_rights_init(&rights, CAP_READ, CAP_WRITE, CAP_EVENT)) !=
		0 ||
	    cap_rights_limit(STDERR_FILENO,
		cap_rights_init(&rights, CAP_WRITE)) != 0 ||
	    cap_enter() != 0)
		err(1, "cannot enter capability mode");
#endif
}

void
scanner_run(int channel, size_t nguests, const struct settings *settings)
{
	struct sigaction action = { .sa_sigaction = on_fault,
		.sa_flags = SA_SIGINFO | SA_NODEFER };
	struct pollfd offers = { .fd = channel, .events = POLLIN };
	uint64_t due, end = UINT64_MAX, next, now;

	keeper = channel;
	watches = zeroed(nguests, sizeof(*watches));
	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
	confine();

	while ((now = milliseconds()) < end) {
		next = MIN(end, now + 1000);
		for (size_t i = 0; i < nguests; i++) {
			due = step(i);
			next = MIN(next, due);
		}
		now = milliseconds();
		if (poll(&offers, 1, next > now ? (int)(next - now) : 0) != 1 ||
		    take_offer(settings))
			continue;
		offers.fd = -1;
		end = milliseconds() + FAREWELL_MS;
		for (size_t i = 0; i < nguests; i++) {
			if (watches[i].boot != NULL)
				watches[i].boot->round_at = 0;
		}
	}
	for (size_t i = 0; i < nguests; i++)
		let_go(i);
}
