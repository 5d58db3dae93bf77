/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: web BATCHES
 *
 * A web server and its clients over loopback, ten at a time.  Each request has
 * its own connection and gets a file of 3.7 KB.  Nearly none of the work is in
 * user mode.
 */

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <netinet/in.h>

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "must.h"

#define PATH "/tmp/web.html"
#define PAGE_BYTES 3700
#define CLIENTS 10

static char get[] = "GET /web.html HTTP/1.0\r\n\r\n";
static char head[] = "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n";
static char buffer[2 * PAGE_BYTES];
static struct sockaddr_in address = {.sin_family = AF_INET};

static void serve(int listener) {
  struct iovec header = {head, sizeof(head) - 1};
  struct sf_hdtr framing = {.headers = &header, .hdr_cnt = 1};
  struct stat status;
  int client, file;

  for (;;) {
    MUST(client = accept(listener, NULL, NULL));
    MUST(read(client, buffer, sizeof(buffer)));
    MUST(file = open(PATH, O_RDONLY));
    MUST(fstat(file, &status));
    MUST(sendfile(file, client, 0, status.st_size, &framing, NULL, 0));
    close(file);
    close(client);
  }
}

static void fetch(int batches) {
  int sockets[CLIENTS];

  while (batches-- > 0) {
    for (int i = 0; i < CLIENTS; i++) {
      MUST(sockets[i] = socket(AF_INET, SOCK_STREAM, 0));
      MUST(connect(sockets[i], (struct sockaddr *)&address, sizeof(address)));
      MUST(write(sockets[i], get, sizeof(get) - 1));
    }
    for (int i = 0; i < CLIENTS; i++) {
      if (recv(sockets[i], buffer, sizeof(buffer), MSG_WAITALL) !=
          sizeof(head) - 1 + PAGE_BYTES)
        errx(1, "a reply was cut short");
      close(sockets[i]);
    }
  }
}

int main(int argc, char **argv) {
  socklen_t size = sizeof(address);
  int file, listener;
  pid_t server;

  if (argc != 2)
    errx(2, "usage: web batches");
  MUST(file = open(PATH, O_WRONLY | O_CREAT | O_TRUNC, 0600));
  MUST(write(file, buffer, PAGE_BYTES));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  MUST(listener = socket(AF_INET, SOCK_STREAM, 0));
  MUST(bind(listener, (struct sockaddr *)&address, size));
  MUST(getsockname(listener, (struct sockaddr *)&address, &size));
  MUST(listen(listener, 128));
  MUST(server = fork());
  if (server == 0)
    serve(listener);

  fetch(atoi(argv[1]));
  MUST(kill(server, SIGTERM));
  MUST(waitpid(server, NULL, 0));
  return 0;
}
