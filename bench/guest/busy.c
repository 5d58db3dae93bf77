/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: busy COMMAND [ARGUMENT...]
 *
 * Prints the instructions that the whole machine runs while a command does.
 */

#include <stdio.h>

#include "idle.h"

int main(int argc, char **argv) {
  uint64_t before, after;
  pid_t command;
  int status = -1;

  if (argc < 2)
    errx(2, "usage: busy command [argument ...]");
  idle_start();
  before = work_done();
  if ((command = fork()) == 0) {
    execvp(argv[1], argv + 1);
    err(1, "%s", argv[1]);
  }
  if (command != -1)
    waitpid(command, &status, 0);
  after = work_done();
  if (status != 0)
    errx(1, "%s failed", argv[1]);
  printf("%ju\n", (uintmax_t)(after - before));
  return (0);
}
