/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Counts the instructions that a whole machine runs, in a guest with one CPU
 * whose time-stamp counter counts them.  Interrupts and kernel threads are
 * included.  Waiting is not: a loop of known length takes the idle thread's
 * place, and is subtracted.
 */

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/procctl.h>
#include <sys/rtprio.h>
#include <sys/wait.h>

#include <err.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

#define IDLE_LOOP_LENGTH 32

static volatile uint64_t *idle_turns;

/*
 * The emulator is slow to run a pause.  Without one, the guest's clock would
 * race ahead whenever the host was busy, and its ticks would be counted.
 */
static void idle_spin(void) {
  struct rtprio lowest = {RTP_PRIO_IDLE, 0};
  int signal = SIGKILL;

  if (procctl(P_PID, 0, PROC_PDEATHSIG_CTL, &signal) != 0 ||
      rtprio(RTP_SET, 0, &lowest) != 0)
    err(1, "the idle loop");
  __asm volatile("1: .rept %c1 - 3; nop; .endr; pause; incq %0; jmp 1b"
                 : "+m"(*idle_turns)
                 : "i"(IDLE_LOOP_LENGTH));
}

/* The loop ends with the calling process. */
static void idle_start(void) {
  void *page = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE,
                    MAP_ANON | MAP_SHARED, -1, 0);
  pid_t spinner;

  idle_turns = page;
  if (page == MAP_FAILED || (spinner = fork()) == -1)
    err(1, "the idle loop");
  if (spinner == 0)
    idle_spin();
  while (*idle_turns == 0) {
    if (waitpid(spinner, NULL, WNOHANG) != 0)
      errx(1, "the idle loop has ended");
    usleep(1000);
  }
}

static uint64_t work_done(void) {
  return (__builtin_ia32_rdtsc() - *idle_turns * IDLE_LOOP_LENGTH);
}
