/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The system-call set, for a guest whose time-stamp counter counts
 * instructions. Prints each operation's name and its median count.  The median
 * leaves out the rounds that a timer interrupt fell in.  Link it statically: an
 * operation then has about ten instructions in user mode, and exec a few
 * thousand.  With -i, it measures only an ioctl on the given device.
 */

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "must.h"

#define ROUNDS 101
#define PATH "/tmp/syscalls.data"

static char *self, buffer[1024];
static int file, loop[2], there[2], back[2], client, server;

static void null_call(void) { getppid(); }

static void null_ioctl(void) { MUST(ioctl(file, _IO('N', 0))); }

static void file_read(void) { MUST(pread(file, buffer, sizeof(buffer), 0)); }

static void file_write(void) { MUST(pwrite(file, buffer, sizeof(buffer), 0)); }

static void open_close(void) { MUST(close(open(PATH, O_RDONLY))); }

static void pipe_through(void) {
  MUST(write(loop[1], buffer, 512));
  MUST(read(loop[0], buffer, 512));
}

static void context_switch(void) {
  MUST(write(there[1], buffer, 1));
  MUST(read(back[0], buffer, 1));
}

static void spawn(char *program) {
  pid_t child;
  int status;

  MUST(child = fork());
  if (child == 0)
    _exit(program != NULL && execl(program, program, "-", NULL));
  MUST(waitpid(child, &status, 0));
  if (status != 0)
    errx(1, "the child failed");
}

static void fork_wait(void) { spawn(NULL); }

static void fork_exec(void) { spawn(self); }

static void mmap_fault(void) {
  volatile char *page = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE,
                             MAP_ANON | MAP_PRIVATE, -1, 0);

  MUST((intptr_t)page);
  *page = 1;
  MUST(munmap(__DEVOLATILE(void *, page), PAGE_SIZE));
}

/* Every second segment is acknowledged, so rounds of one would not be alike. */
static void tcp_loopback(void) {
  for (int i = 0; i < 2; i++) {
    MUST(write(client, buffer, 512));
    MUST(recv(server, buffer, 512, MSG_WAITALL));
  }
}

static void prepare(void) {
  struct sockaddr_in address = {.sin_family = AF_INET,
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof(address);
  int listener, on = 1;
  pid_t echo;

  MUST(pipe(there));
  MUST(pipe(back));
  MUST(echo = fork());
  if (echo == 0) {
    close(there[1]);
    while (read(there[0], buffer, 1) == 1)
      MUST(write(back[1], buffer, 1));
    _exit(0);
  }
  MUST(pipe(loop));
  MUST(file = open(PATH, O_RDWR | O_CREAT | O_TRUNC, 0600));
  file_write();

  MUST(listener = socket(AF_INET, SOCK_STREAM, 0));
  MUST(bind(listener, (struct sockaddr *)&address, size));
  MUST(getsockname(listener, (struct sockaddr *)&address, &size));
  MUST(listen(listener, 1));
  MUST(client = socket(AF_INET, SOCK_STREAM, 0));
  MUST(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
  MUST(connect(client, (struct sockaddr *)&address, size));
  MUST(server = accept(listener, NULL, NULL));
}

static int ascending(const void *a, const void *b) {
  return (*(const int *)a - *(const int *)b);
}

static void measure(const char *name, void (*operation)(void)) {
  int counts[ROUNDS];

  for (int i = 0; i < ROUNDS; i++) {
    uint64_t before = __builtin_ia32_rdtsc();

    operation();
    counts[i] = __builtin_ia32_rdtsc() - before;
  }
  qsort(counts, ROUNDS, sizeof(*counts), ascending);
  printf("%s %d\n", name, counts[ROUNDS / 2]);
}

int main(int argc, char **argv) {
  if (argc == 3 && strcmp(argv[1], "-i") == 0) {
    MUST(file = open(argv[2], O_RDWR));
    measure("ioctl", null_ioctl);
    return (0);
  }
  if (argc > 1)
    return (0);
  self = argv[0];
  prepare();
  measure("null-call", null_call);
  measure("read", file_read);
  measure("write", file_write);
  measure("open-close", open_close);
  measure("pipe", pipe_through);
  measure("context-switch", context_switch);
  measure("fork", fork_wait);
  measure("exec", fork_exec);
  measure("mmap-fault", mmap_fault);
  measure("tcp-loopback", tcp_loopback);
  MUST(unlink(PATH));
  return (0);
}
