/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Times kruiserd's rounds, beside a loop that only reads the same canaries. The
 * heap's pages lie at random in a guest of at least 2 GiB, which is shared
 * memory with pages of 4 KiB.  Times are processor time, and the median of the
 * rounds.
 */

#include <sys/mman.h>
#include <sys/param.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "kernel.h"
#include "watch.h"

#define ROUNDS 11
#define MIN_MEMORY (2ULL << 30)
/* Larger than the processor's caches. */
#define EVICTION (128UL << 20)

struct heap {
  const char *name;
  size_t objects;
  /* Each size has an equal share of the pages. */
  uint16_t slots[10];
};

#define MIXED {16, 32, 64, 128, 256, 384, 512, 1024, 2048, 4096}

static const struct heap heaps[] = {
    {"16 to 4096", 100000, MIXED}, {"16 to 4096", 10000000, MIXED},
    {"256", 100000, {256}},        {"256", 10000000, {256}},
    {"4096", 100000, {4096}},
};

static struct kernel kernel;
static struct kruiser_page *pages;
static size_t npages;

static void expect_peace(struct watch *watch, const struct event *event) {
  REQUIRE(!event_is_alarm(event));
}

static double nanoseconds(void) {
  struct timespec now;

  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) -
         (*(const double *)a < *(const double *)b);
}

static double median(double times[ROUNDS]) {
  qsort(times, ROUNDS, sizeof(*times), by_value);
  return times[ROUNDS / 2];
}

static size_t count_slots(const struct heap *heap) {
  size_t n = 0;

  while (n < sizeof(heap->slots) / sizeof(*heap->slots) && heap->slots[n] != 0)
    n++;
  return n;
}

static uint64_t memory_for(const struct heap *heap) {
  size_t objects = 0;

  for (size_t i = 0; i < count_slots(heap); i++)
    objects += slab_entry(0, heap->slots[i], 0).ke_count;
  return MAX(MIN_MEMORY, roundup(heap->objects * count_slots(heap) / objects *
                                     KRUISER_PAGE_SIZE * 3 / 2,
                                 MIN_MEMORY));
}

static size_t populate(const struct heap *heap) {
  const uint32_t all = kernel.array.ka_npages;
  const uint32_t first =
      howmany(KRUISER_ALIGN + kruiser_region_size(all), KRUISER_PAGE_SIZE);
  uint64_t seed = 1;
  size_t objects = 0;
  uint32_t page;

  for (npages = 0; objects < heap->objects;) {
    page = first + next_random(&seed) % (all - first);
    if (kernel_add(&kernel, page, heap->slots[npages % count_slots(heap)],
                   "zone")) {
      objects += kernel.array.ka_entries[page].ke_count;
      npages++;
    }
  }
  pages = zeroed(npages + 1, sizeof(*pages));
  for (page = npages = 0; page < all; page++) {
    kruiser_read_page(&kernel.array, page, &pages[npages]);
    npages += pages[npages].kp_version % 2;
  }
  return objects;
}

/* It has a list of the live pages for nothing. */
static void only_read(void) {
  const struct kruiser_entry *entry;
  const char *memory;

  for (size_t i = 0; i < npages; i++) {
    entry = &pages[i].kp_entry;
    memory = kernel_page(&kernel, pages[i].kp_number);
    for (uint32_t j = 0; j < kruiser_ncanaries(entry); j++)
      (void)*(const volatile uint32_t *)(memory + kruiser_offset(entry, j));
  }
}

/* A busy guest leaves nothing of the last round in the caches. */
static void evict(void) {
  static volatile char junk[EVICTION];

  for (size_t i = 0; i < EVICTION; i += 64)
    junk[i]++;
}

static void measure(const struct heap *heap) {
  const struct settings settings = {.interval = 1000, .timeout = 5000};
  const uint64_t size = memory_for(heap);
  struct watch watch = {.settings = &settings, .emit = expect_peace};
  double plain[ROUNDS], scan[ROUNDS], start;
  uint64_t now = 0;
  size_t objects;
  char *bytes;

  bytes =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
  REQUIRE(bytes != MAP_FAILED);
  watch.memory = kernel.memory = split_memory(bytes, size, size, 0);
  kernel_boot(&kernel, KRUISER_ALIGN, 1);
  objects = populate(heap);

  watch_start(&watch, now);
  /* One step to find the kernel, and one to attach to it. */
  for (int round = -2; round < ROUNDS; round++, now += 1000) {
    kruiser_beat(&kernel.array, KRUISER_RUNNING);
    evict();
    start = nanoseconds();
    while (watch_step(&watch, now) <= now)
      continue;
    if (round < 0)
      continue;
    scan[round] = nanoseconds() - start;
    REQUIRE(watch.boot->objects == objects && watch.boot->round == round + 2U);
    evict();
    start = nanoseconds();
    only_read();
    plain[round] = nanoseconds() - start;
  }
  printf("| %s | %zu | %d | %.1f | %.1f | %.1f |\n", heap->name, objects,
         (int)(size >> 30), median(scan) / 1e6, median(scan) / objects,
         median(plain) / objects);
  watch_end(&watch, now);
  free(pages);
  munmap(bytes, size);
}

int main(void) {
  puts("| slots, bytes | objects | guest, GiB | round, ms | "
       "ns per object | only reading |\n"
       "| --- | --- | --- | --- | --- | --- |");
  for (size_t i = 0; i < sizeof(heaps) / sizeof(*heaps); i++)
    measure(&heaps[i]);
}
