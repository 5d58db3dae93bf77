/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: busy COMMAND [ARGUMENT...]
 *
 * Prints the instructions that the whole machine runs while a command does, in
 * a guest with one CPU whose time-stamp counter counts them.  Interrupts and
 * kernel threads are included.  Waiting is not: a loop of known length takes
 * the idle thread's place, and is subtracted.
 */

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/rtprio.h>
#include <sys/wait.h>

#include <err.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define LOOP_LENGTH 64

static void spin(volatile uint64_t *turns) {
  struct rtprio lowest = {RTP_PRIO_IDLE, 0};

  if (rtprio(RTP_SET, 0, &lowest) != 0)
    err(1, "rtprio");
  __asm volatile("1: .rept %c1 - 2; nop; .endr; incq %0; jmp 1b"
                 : "+m"(*turns)
                 : "i"(LOOP_LENGTH));
}

static uint64_t work_done(const volatile uint64_t *turns) {
  return (__builtin_ia32_rdtsc() - *turns * LOOP_LENGTH);
}

int main(int argc, char **argv) {
  volatile uint64_t *turns = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE,
                                  MAP_ANON | MAP_SHARED, -1, 0);
  pid_t command, spinner;
  uint64_t before, after;
  int status = -1;

  if (argc < 2)
    errx(2, "usage: busy command [argument ...]");
  if (turns == MAP_FAILED || (spinner = fork()) == -1)
    err(1, "the idle loop");
  if (spinner == 0)
    spin(turns);
  while (*turns == 0) {
    if (waitpid(spinner, NULL, WNOHANG) != 0)
      return (1);
    usleep(1000);
  }

  before = work_done(turns);
  if ((command = fork()) == 0) {
    execvp(argv[1], argv + 1);
    err(1, "%s", argv[1]);
  }
  if (command != -1)
    waitpid(command, &status, 0);
  after = work_done(turns);
  kill(spinner, SIGKILL);
  if (status != 0)
    errx(1, "%s failed", argv[1]);
  printf("%ju\n", (uintmax_t)(after - before));
  return (0);
}
