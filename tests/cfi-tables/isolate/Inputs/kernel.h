// The interface of kernel.c, to a module in the same program.

#pragma once

#include <stddef.h>
#include <stdint.h>

struct unit {
  void *softc;
  void (*notify)(struct unit *);
  long secret;
  struct unit *favourite;
};

struct request {
  const char *name;
  struct unit *peer;
  long *victim;
  long answer;
};

struct driver {
  void (*attach)(struct unit *);
  void (*run)(struct unit *, struct request *);
};

struct buffer {
  struct buffer *next;
  long data;
};

extern struct driver driver;

int same(const char *, const char *);
void *obtain(size_t size);
void release(void *);
void clear(long *word);
struct buffer *receive(void);
int transmit(struct unit *, struct buffer *, int busy);
void later(void (*function)(void *), void *argument);
void enter_peer(struct unit *peer);
void post(long *job);
void disown(long *word);
extern void (*clear_hook)(long *word);
void unannotated(struct unit *, const char *, int *);

static inline void port_write(uint16_t port, long *log) { *log = port; }
