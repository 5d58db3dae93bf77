/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: meter instructions|nanoseconds [COMMAND [ARGUMENT...]]
 *
 * Prints what the whole machine spends while a command runs, and then the
 * kernel's part of that, as the statistics clock samples it.  The command's
 * output is dropped.  Without a command, prints what has been spent since the
 * power came on.  Waiting counts as time, but not as instructions.
 */

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <sys/time.h>
#include <sys/user.h>

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "idle.h"

#define IDLE_PID 11
#define BILLION 1000000000

static bool counting;

static void fetch(const char *name, void *value, size_t size) {
  if (sysctlbyname(name, value, &size, NULL, 0) != 0)
    err(1, "%s", name);
}

/* When counting, an instruction takes a nanosecond. */
static uint64_t in_kernel(void) {
  struct clockinfo rates;
  long ticks[CPUSTATES];

  fetch("kern.clockrate", &rates, sizeof(rates));
  fetch("kern.cp_time", ticks, sizeof(ticks));
  return ((ticks[CP_SYS] + ticks[CP_INTR]) * (BILLION / rates.stathz));
}

static uint64_t spent_idle(void) {
  int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID, IDLE_PID};
  struct kinfo_proc idle;
  size_t size = sizeof(idle);

  if (sysctl(name, nitems(name), &idle, &size, NULL, 0) != 0 ||
      strcmp(idle.ki_comm, "idle") != 0)
    errx(1, "process %d is not the idle one", IDLE_PID);
  return (idle.ki_runtime * 1000);
}

static uint64_t elapsed(void) {
  uint64_t hertz;

  fetch("machdep.tsc_freq", &hertz, sizeof(hertz));
  return ((double)__builtin_ia32_rdtsc() / hertz * BILLION);
}

static void run(char **command) {
  int status = -1;
  pid_t child;

  if ((child = fork()) == 0) {
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    execvp(command[0], command);
    err(1, "%s", command[0]);
  }
  if (child != -1)
    waitpid(child, &status, 0);
  if (status != 0)
    errx(1, "%s failed", command[0]);
}

int main(int argc, char **argv) {
  uint64_t (*spent)(void), kernel, total;

  counting = argc > 1 && strcmp(argv[1], "instructions") == 0;
  if (!counting && (argc < 2 || strcmp(argv[1], "nanoseconds") != 0))
    errx(2, "usage: meter instructions|nanoseconds [command [argument ...]]");
  if (argc == 2) {
    total = counting ? __builtin_ia32_rdtsc() - spent_idle() : elapsed();
    printf("%ju\n", (uintmax_t)total);
    return (0);
  }
  if (counting)
    idle_start();
  spent = counting ? work_done : elapsed;
  kernel = in_kernel();
  total = spent();
  run(argv + 2);
  total = spent() - total;
  printf("%ju %ju\n", (uintmax_t)total, (uintmax_t)(in_kernel() - kernel));
  return (0);
}
