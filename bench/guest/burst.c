/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: burst send ADDRESS
 *        burst pass | stream ADDRESS [JAIL]
 *        burst connect FILTER | none
 *        burst read | write FILE
 *
 * Prints the instructions that the whole machine runs for one small operation,
 * when they come back to back and so share their interrupts and context
 * switches.  It is the median of many bursts.  Waiting is left out, and user
 * mode is only a loop around a system call.
 *
 *	send	a UDP packet of 18 bytes, which makes the shortest frame
 *	pass	the same, also received at that address, which may be a jail's
 *	stream	64 KB over TCP, likewise sent and received
 *	connect	a TCP connection over loopback, through that accept filter,
 *which carries a query of 18 bytes read	4 KB write	4 KB
 */

#include <sys/param.h>
#include <sys/socket.h>
/* This one depends on those above. */
#include <sys/jail.h>

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "idle.h"
#include "must.h"

#define PORT 9
#define PACKET 18
#define WARM_UP 5
#define BURSTS 31
#define CONNECTIONS 16

static const struct load {
  const char *name;
  int type; /* of socket, if any */
  int writes, reads;
  ssize_t size;
} loads[] = {
    {"send", SOCK_DGRAM, 128, 0, PACKET},
    {"pass", SOCK_DGRAM, 128, 128, PACKET},
    {"stream", SOCK_STREAM, 2, 2, 65536},
    {"connect", SOCK_STREAM, 0, 0, PACKET},
    {"read", 0, 0, 32, 4096},
    {"write", 0, 32, 0, 4096},
};

static _Alignas(PAGE_SIZE) char buffer[65536];
static int in, out;

static int open_socket(int type) {
  int on = 1, room = 8 * sizeof(buffer), s;

  MUST(s = socket(AF_INET, type, 0));
  MUST(setsockopt(s, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)));
  MUST(setsockopt(s, SOL_SOCKET, SO_RCVBUF, &room, sizeof(room)));
  MUST(setsockopt(s, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
  if (type == SOCK_STREAM)
    MUST(setsockopt(s, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
  return (s);
}

/* A socket stays in the network stack that it was made in. */
static void join(const struct load *load, const char *host, const char *jail) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};

  if (inet_aton(host, &address.sin_addr) != 1)
    errx(2, "%s: not an IPv4 address", host);
  out = open_socket(load->type);
  if (jail != NULL)
    MUST(jail_attach(atoi(jail)));
  if (load->reads != 0) {
    in = open_socket(load->type);
    MUST(bind(in, (struct sockaddr *)&address, sizeof(address)));
  }
  if (load->type == SOCK_STREAM)
    MUST(listen(in, 1));
  MUST(connect(out, (struct sockaddr *)&address, sizeof(address)));
  if (load->type == SOCK_STREAM)
    MUST(in = accept(in, NULL, NULL));
}

static int burst(const struct load *load) {
  uint64_t before = work_done();
  ssize_t size = load->size;

  for (int i = 0; i < load->writes; i++)
    if (write(out, buffer, size) != size)
      err(1, "write");
  for (int i = 0; i < load->reads; i++)
    if ((load->type != 0 ? recv(in, buffer, size, MSG_WAITALL)
                         : read(in, buffer, size)) != size)
      err(1, "read");
  return ((work_done() - before) / MAX(load->writes, load->reads));
}

static struct sockaddr_in server = {.sin_family = AF_INET};

static void serve(const char *name) {
  struct accept_filter_arg filter = {"", ""};
  socklen_t size = sizeof(server);

  server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  in = open_socket(SOCK_STREAM);
  MUST(bind(in, (struct sockaddr *)&server, size));
  MUST(getsockname(in, (struct sockaddr *)&server, &size));
  MUST(listen(in, 1));
  strlcpy(filter.af_name, name, sizeof(filter.af_name));
  if (strcmp(name, "none") != 0)
    MUST(setsockopt(in, SOL_SOCKET, SO_ACCEPTFILTER, &filter, sizeof(filter)));
  /* A query of DNS's starts with the length of the rest. */
  buffer[1] = PACKET - 2;
}

static int connections(const struct load *load) {
  uint64_t before = work_done();

  for (int i = 0; i < CONNECTIONS; i++) {
    int accepted;

    MUST(out = socket(AF_INET, load->type, 0));
    MUST(connect(out, (struct sockaddr *)&server, sizeof(server)));
    MUST(write(out, buffer, load->size));
    MUST(accepted = accept(in, NULL, NULL));
    if (read(accepted, buffer, load->size) != load->size)
      err(1, "read");
    close(accepted);
    close(out);
  }
  return ((work_done() - before) / CONNECTIONS);
}

static int ascending(const void *a, const void *b) {
  return (*(const int *)a - *(const int *)b);
}

int main(int argc, char **argv) {
  const struct load *load = loads;
  int (*measure)(const struct load *) = burst;
  int counts[BURSTS];

  if (argc != 3 && argc != 4)
    errx(2, "usage: burst load place [jail]");
  while (strcmp(load->name, argv[1]) != 0)
    if (++load == loads + nitems(loads))
      errx(2, "%s: not send, pass, stream, connect, read or write", argv[1]);
  idle_start();
  if (strcmp(load->name, "connect") == 0) {
    serve(argv[2]);
    measure = connections;
  } else if (load->type != 0)
    join(load, argv[2], argv[3]);
  else if ((in = out = open(argv[2], load->writes ? O_RDWR : O_RDONLY)) == -1)
    err(1, "%s", argv[2]);

  /* The first packet waits for its neighbour's address. */
  if (load->type == SOCK_DGRAM) {
    MUST(write(out, buffer, PACKET));
    if (load->reads != 0)
      MUST(read(in, buffer, PACKET));
    usleep(1000);
  }
  for (int i = -WARM_UP; i < BURSTS; i++)
    counts[MAX(i, 0)] = measure(load);
  qsort(counts, BURSTS, sizeof(*counts), ascending);
  printf("%d\n", counts[BURSTS / 2]);
  return (0);
}
