// Plays the kernel, with the real reference monitor. It runs each request that
// is named on the command line against two new instances, and prints the result.

#include "kernel.h"

#include <malloc.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <security/lxfi/lxfi_call.c>
#include <security/lxfi/lxfi_cap.c>
#include <security/lxfi/lxfi_loan.c>
#include <security/lxfi/lxfi_principal.c>
#include <security/lxfi/lxfi_record.c>
#include <security/lxfi/lxfi_writer.c>

extern struct lxfi_grant __start_set_lxfi_grants[], __stop_set_lxfi_grants[];

struct lxfi_call *lxfi_current;
static struct lxfi_module module;
static jmp_buf stop;

void *lxfi_alloc(size_t size) { return calloc(1, size); }
void lxfi_free(void *memory) { free(memory); }
uintptr_t lxfi_original(uintptr_t address) { return address; }

void lxfi_violation(const struct lxfi_violation *v) {
  static const char *const kinds[] = {"WRITE", "REF", "CALL", [7] = "ANY"};
  printf("%s %s %zu for %s", v->lv_problem, kinds[LXFI_KIND(v->lv_type)],
         v->lv_size, v->lv_why);
  lxfi_abandon();
  lxfi_forget((uintptr_t)&v, 1 << 16);
  longjmp(stop, 1);
}

int same(const char *one, const char *other) { return !strcmp(one, other); }
void *obtain(size_t size) { return calloc(1, size); }
void release(void *p) { lxfi_forget((uintptr_t)p, malloc_usable_size(p)); }
void clear(long *word) { *word = 0; }
void (*clear_hook)(long *) = clear;
void post(long *job) {}
void disown(long *word) {}
int transmit(struct unit *unit, struct buffer *b, int busy) { return busy; }
void later(void (*function)(void *), void *argument) { function(argument); }
void enter_peer(struct unit *peer) { peer->notify(peer); }

struct buffer *receive(void) {
  struct buffer *first = obtain(sizeof(*first));
  first->next = obtain(sizeof(*first));
  return first;
}

static bool lent(void) {
  for (size_t i = 0; i < LXFI_BUCKETS; i++)
    for (struct lxfi_cap *cap = lxfi_table[i].lb_chains[LXFI_LOANS]; cap;
         cap = cap->lc_next)
      if (cap->lc_open != LXFI_CLOSED)
        return true;
  return false;
}

int main(int argc, char **argv) {
  lxfi_module_init(&module, "test");
  for (struct lxfi_grant *g = __start_set_lxfi_grants;
       g < __stop_set_lxfi_grants; g++)
    if (g->lg_type == LXFI_MODULE_GRANT)
      *(struct lxfi_module **)g->lg_base = &module;
    else
      lxfi_grant(&module.lm_shared, g->lg_type, g->lg_base, g->lg_size);

  static long victim[8];
  static struct request request;
  for (int i = 1; i < argc; i++) {
    struct unit *unit = obtain(sizeof(*unit)), *peer = obtain(sizeof(*peer));
    driver.attach(unit);
    driver.attach(peer);
    victim[0] = 1;
    request = (struct request){argv[i], peer, victim, 0};
    printf("%s: ", argv[i]);
    if (!setjmp(stop)) {
      driver.run(unit, &request);
      printf("answer %ld", request.answer);
    }
    printf("%s\n", victim[0] == 1 ? "" : "; victim changed");
    if (lxfi_current || lent())
      puts("the call has left something behind");
  }
}
