/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: udp ADDRESS
 *
 * Sends short records to the discard port, as a source of metrics would.  The
 * socket is not connected, so it does not matter whether anything listens.
 */

#include <sys/socket.h>

#include <arpa/inet.h>
#include <netinet/in.h>

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define PORT 9
#define RECORDS 5000

int main(int argc, char **argv) {
  struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(PORT)};
  int s = socket(AF_INET, SOCK_DGRAM, 0);
  char record[64];

  if (argc != 2 || inet_aton(argv[1], &to.sin_addr) != 1)
    errx(2, "usage: udp address");
  for (int i = 0; i < RECORDS; i++) {
    int size = snprintf(record, sizeof(record), "shop.requests.%d:%d|ms",
                        i % 16, i % 1000);

    while (sendto(s, record, size, 0, (struct sockaddr *)&to, sizeof(to)) < 0) {
      if (errno != ENOBUFS)
        err(1, "%s", argv[1]);
      usleep(100);
    }
  }
  return (0);
}
