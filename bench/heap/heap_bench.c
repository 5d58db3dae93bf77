/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * The allocators' costs, for a guest whose time-stamp counter counts
 * instructions. Reading debug.heap_bench gives each operation's name and its
 * median count. It needs nothing of Kruiser, so any kernel can be the baseline.
 */

#include <sys/param.h>

#include <sys/systm.h>

#include <sys/kernel.h>
#include <sys/malloc.h>
#include <sys/module.h>
#include <sys/sbuf.h>
#include <sys/sysctl.h>

#include <vm/uma.h>

#define ROUNDS 51
#define PAIRS 16

typedef uint64_t operation_t(size_t);

static uint64_t malloc_free(size_t size) {
  uint64_t start = rdtsc();

  for (int i = 0; i < PAIRS; i++)
    free(malloc(size, M_TEMP, M_WAITOK), M_TEMP);
  return (rdtsc() - start) / PAIRS;
}

static uma_zone_t new_zone(size_t size) {
  return uma_zcreate("heap_bench", size, NULL, NULL, NULL, NULL, UMA_ALIGN_PTR,
                     0);
}

/* The paper's measure of a new slab. UMA also fills a bucket from it. */
static uint64_t first_allocation(size_t size) {
  uma_zone_t zone = new_zone(size);
  uint64_t start = rdtsc();
  void *object = uma_zalloc(zone, M_WAITOK);
  uint64_t count = rdtsc() - start;

  uma_zfree(zone, object);
  uma_zdestroy(zone);
  return count;
}

static uint64_t bare_slab(size_t size) {
  uma_zone_t zone = new_zone(size);
  uint64_t count, start = rdtsc();

  uma_prealloc(zone, 1);
  count = rdtsc() - start;
  uma_zdestroy(zone);
  return count;
}

static int compare(const void *a, const void *b) {
  uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

  return (x > y) - (x < y);
}

static void measure(struct sbuf *text, const char *name, operation_t *operation,
                    const size_t *sizes) {
  uint64_t counts[ROUNDS];

  for (; *sizes != 0; sizes++) {
    for (int i = 0; i < ROUNDS; i++)
      counts[i] = operation(*sizes);
    qsort(counts, ROUNDS, sizeof(counts[0]), compare);
    sbuf_printf(text, "%s-%zu %ju\n", name, *sizes,
                (uintmax_t)counts[ROUNDS / 2]);
  }
}

static int sysctl_bench(SYSCTL_HANDLER_ARGS) {
  static const size_t requests[] = {
      16, 40, 64, 100, 256, 1000, 2048, 4096, 8192, 65536, 131072, 1048576, 0};
  static const size_t objects[] = {20, 50, 100, 200, 400, 0};
  struct sbuf text;
  int error;

  if (req->oldptr == NULL)
    return SYSCTL_OUT(req, NULL, PAGE_SIZE);
  sbuf_new_for_sysctl(&text, NULL, PAGE_SIZE, req);
  measure(&text, "malloc+free", malloc_free, requests);
  measure(&text, "first-allocation", first_allocation, objects);
  measure(&text, "bare-slab", bare_slab, objects);
  error = sbuf_finish(&text);
  sbuf_delete(&text);
  return error;
}
SYSCTL_PROC(_debug, OID_AUTO, heap_bench,
            CTLTYPE_STRING | CTLFLAG_RD | CTLFLAG_SKIP | CTLFLAG_MPSAFE, NULL,
            0, sysctl_bench, "A", "Measure the allocators");

static moduledata_t module = {"heap_bench", NULL, NULL};
DECLARE_MODULE(heap_bench, module, SI_SUB_DRIVERS, SI_ORDER_ANY);
