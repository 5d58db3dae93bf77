/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: io LOAD BYTES PLACE [MODULE MOVER]
 *
 * Counts the instructions of one I/O operation, for bench/drivers.py.  LOAD is
 * "echo", with an echo server's address; "read" or "write", with a disk; or
 * "sleep", for BYTES microseconds.
 *
 * It prints the quartiles of many operations.  Those leave out the few that a
 * tick or a move fell in, and the host's timing has little effect on them.
 * With a module and the pid of the kernel's mover, it takes turns between the
 * module still and moving, and adds the quartiles when moving, the calls into
 * the module in an operation, and the mover's own instructions in a move.
 */

#include <sys/param.h>
#include <sys/socket.h>

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "idle.h"
#include "module.h"

#define PERIOD_MS 5
#define ECHO_PORT 7
#define TURNS 2
#define WARM_UP 10
#define ROUNDS 100
#define MOST_TRIES (100 * ROUNDS)
#define LEAST_MOVES 4 /* in a turn */

static _Alignas(PAGE_SIZE) char buffer[128 * 1024];
static ssize_t size;
static int file;

static void disk_write(void) {
  if (pwrite(file, buffer, size, 0) != size)
    err(1, "write");
}

static void disk_read(void) {
  if (pread(file, buffer, size, 0) != size)
    err(1, "read");
}

static void echo(void) {
  if (send(file, buffer, size, 0) != size ||
      recv(file, buffer, size, MSG_WAITALL) != size)
    err(1, "echo");
}

static void doze(void) { usleep(size); }

static int connect_to(const char *host) {
  struct sockaddr_in address = {.sin_family = AF_INET,
                                .sin_port = htons(ECHO_PORT)};
  int on = 1, room = 4 * sizeof(buffer), s = socket(AF_INET, SOCK_STREAM, 0);

  if (inet_aton(host, &address.sin_addr) != 1)
    errx(2, "%s: not an IPv4 address", host);
  if (setsockopt(s, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0 ||
      setsockopt(s, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)) != 0 ||
      setsockopt(s, SOL_SOCKET, SO_RCVBUF, &room, sizeof(room)) != 0 ||
      connect(s, (struct sockaddr *)&address, sizeof(address)) != 0)
    return (-1);
  return (s);
}

/*
 * An emulated device may answer before its driver has returned, which takes
 * another path.  So only an operation that had to wait counts.  Returns how
 * many were made.
 */
static int sample(void (*operation)(void), int counts[ROUNDS]) {
  int made = 0;

  for (int i = -WARM_UP; i < ROUNDS; made++) {
    uint64_t turns = *idle_turns, before = work_done();

    if (made > MOST_TRIES)
      errx(1, "the device answers too soon");
    operation();
    counts[MAX(i, 0)] = work_done() - before;
    i += *idle_turns != turns;
  }
  return (made);
}

static int ascending(const void *a, const void *b) {
  return (*(const int *)a - *(const int *)b);
}

static void print_quartiles(int counts[TURNS * ROUNDS]) {
  qsort(counts, TURNS * ROUNDS, sizeof(*counts), ascending);
  for (int quarter = 1; quarter < 4; quarter++)
    printf(" %d", counts[TURNS * ROUNDS * quarter / 4]);
}

/* An instruction takes a nanosecond. */
static int64_t run_by(const char *pid) {
  struct timespec spent;
  clockid_t clock;

  if (clock_getcpuclockid(atoi(pid), &clock) != 0 ||
      clock_gettime(clock, &spent) != 0)
    errx(1, "%s: no such process", pid);
  return (spent.tv_sec * 1000000000L + spent.tv_nsec);
}

int main(int argc, char **argv) {
  static int still[TURNS * ROUNDS], moving[TURNS * ROUNDS];
  void (*operation)(void) = doze;
  int64_t calls = 0, made = 0, moves = 0, mover = 0;
  const char *module = argc == 6 ? argv[4] : NULL;

  if (argc != 4 && argc != 6)
    errx(2, "usage: io load bytes place [module mover]");
  if ((size = atoi(argv[2])) <= 0 || size > (ssize_t)sizeof(buffer))
    errx(2, "%s: not from 1 to %zu", argv[2], sizeof(buffer));
  if (strcmp(argv[1], "echo") == 0)
    operation = echo;
  else if (strcmp(argv[1], "read") == 0)
    operation = disk_read;
  else if (strcmp(argv[1], "write") == 0)
    operation = disk_write;
  else if (strcmp(argv[1], "sleep") != 0)
    errx(2, "%s: not echo, read, write or sleep", argv[1]);
  idle_start();
  file = operation == echo ? connect_to(argv[3]) : open(argv[3], O_RDWR);
  if (file == -1)
    err(1, "%s", argv[3]);

  for (int turn = 0; turn < TURNS; turn++) {
    struct rerand_status before, after;

    sample(operation, &still[turn * ROUNDS]);
    if (module == NULL)
      continue;
    /* The first move is made at once, and also fills the pool of stacks. */
    control(module, PERIOD_MS);
    usleep(1000);
    before = status_of(module);
    mover -= run_by(argv[5]);
    made += sample(operation, &moving[turn * ROUNDS]);
    calls += status_of(module).rs_calls - before.rs_calls;
    while ((after = status_of(module)).rs_moves <
               before.rs_moves + LEAST_MOVES &&
           after.rs_skipped == before.rs_skipped) {
      for (int i = 0; i < WARM_UP; i++)
        operation();
    }
    mover += run_by(argv[5]);
    control(module, 0);
    if (after.rs_stack_misses != before.rs_stack_misses ||
        after.rs_skipped != before.rs_skipped)
      errx(1, "%s: went without a stack or a move", module);
    moves += after.rs_moves - before.rs_moves;
  }

  print_quartiles(still);
  if (module != NULL) {
    print_quartiles(moving);
    printf(" %.1f %jd", (double)calls / made, (intmax_t)(mover / moves));
  }
  printf("\n");
  return (0);
}
