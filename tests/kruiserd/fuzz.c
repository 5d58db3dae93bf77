/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Fuzzes the reader.  An input is a program for a guest: a kernel's honest
 * steps, and writes of anything anywhere, which may also fall in the middle of
 * a read.  The attacker has the keys, so forgeries get past the seals.
 *
 * The reader must not fault, leak, stall or flood; and while every step has
 * been honest, it must raise no alarm.  With -DSEEDED this has a main() that
 * makes its own inputs; otherwise it is for libFuzzer.  The reader is included
 * so that its races can be driven.
 */

static void race(void);
#define KRUISER_RACE() race()

#include <sys/mman.h>

#include <stdio.h>

#include "cruise.c"
#include "findings.c"
#include "kernel.h"
#include "log.c"
#include "search.c"
#include "watch.c"

/* Each piece ends soon after a header, and inaccessible pages surround it. */
#define LOW	   (48 * KRUISER_PAGE_SIZE)
#define HIGH	   KRUISER_ALIGN
#define GUARD	   (1UL << 32)
#define HEAP_PAGE  32
#define HEAP_PAGES 16

static const struct settings settings = { .interval = 50, .timeout = 500 };
static struct kernel kernel;
static struct watch watch;
static const uint8_t *input, *input_end;
static uint64_t now, nfindings, kinds_seen;
static unsigned races_left;
static bool honest;

static uint64_t
take(size_t bytes)
{
	uint64_t value = 0;

	for (; bytes > 0 && input < input_end; bytes--)
		value = value << 8 | *input++;
	return (value);
}

static void
must(bool holds)
{
	if (!holds)
		abort();
}

static void
judge(struct watch *from, const struct event *event)
{
	must(from == &watch && event->kind < EVENT_KINDS);
	must(!(honest && event_is_alarm(event)));
	must(memchr(event->name, '\0', sizeof(event->name)) != NULL);
	for (const char *c = event->name; *c != '\0'; c++)
		must(*c >= ' ' && *c <= '~');
	if (event->kind <= EVENT_BAD_LOG)
		must(++nfindings <= FINDINGS_BURST + now / REFILL_MS);
	kinds_seen |= 1ULL << event->kind;
}

static void
overwrite(void *base, size_t size)
{
	size_t at = take(3) % size, length = 1 << take(1) % 4;
	uint64_t value = take(length);

	memcpy((char *)base + at, &value, MIN(length, size - at));
}

static void
attack(unsigned how, uint32_t page)
{
	struct kruiser_header *header = kernel.array.ka_header;
	struct kruiser_finding finding;

	honest = false;
	switch (how) {
	case 0:
		overwrite(header, offsetof(struct kruiser_header, kh_log[2]));
		break;
	case 1:
		overwrite(header->kh_names, 4 * KRUISER_NAME_SIZE);
		break;
	case 2:
		overwrite(&kernel.array.ka_entries[page],
		    sizeof(struct kruiser_entry));
		break;
	case 3:
		page = take(2) % kernel.array.ka_npages;
		kernel.array.ka_entries[page] =
		    kernel.array.ka_entries[HEAP_PAGE];
		kernel.array.ka_versions[page] = take(1 + take(1) % 4);
		break;
	case 4:
		kernel.array.ka_versions[page] += (int8_t)take(1);
		break;
	case 5:
		memset(kernel_page(&kernel, page), take(1),
		    take(2) % KRUISER_PAGE_SIZE);
		break;
	case 6:
		for (size_t i = 0; i < sizeof(finding); i++)
			((uint8_t *)&finding)[i] = take(1);
		kruiser_log(&kernel.array, &finding);
		break;
	default:
		overwrite(kernel.memory.mappings[take(1) % 2], LOW);
	}
}

/* The writer trusts the array, so it is not run on an impossible entry. */
static void
recycle(uint32_t page)
{
	struct kruiser_entry entry;

	if (kruiser_entry_valid(&kernel.array.ka_entries[page]) &&
	    kernel_remove(&kernel, page))
		memset(kernel_page(&kernel, page), 0, KRUISER_PAGE_SIZE);
	if (take(1) % 4 == 0)
		return;
	entry = slab_entry(page, 8 + take(2) % 1023 * 4, take(1) % 4);
	kruiser_add(&kernel.array, page, kernel_page(&kernel, page), entry);
}

static void
act(void)
{
	unsigned how = take(1) % 32;
	uint32_t page = HEAP_PAGE + take(1) % HEAP_PAGES +
	    take(1) % 2 * HIGH / KRUISER_PAGE_SIZE;

	if (how < 8)
		attack(how, page);
	else if (how == 8)
		kruiser_rekey(&kernel.array, key_from(take(1)));
	else
		recycle(page);
}

static void
race(void)
{
	unsigned left = races_left;

	if (left == 0)
		return;
	races_left = 0;
	if (left == 1)
		act();
	races_left = left - 1;
}

static void
pass(uint64_t milliseconds, unsigned steps, bool ticks, bool beats)
{
	unsigned racing = take(1);

	for (; steps > 0; steps--, now += milliseconds) {
		if (ticks)
			kernel_tick(&kernel);
		if (beats)
			kruiser_beat(&kernel.array, KRUISER_RUNNING);
		races_left = racing;
		/* A round over so few pages is two slices, or three. */
		for (unsigned slices = 1; watch_step(&watch, now) <= now;)
			must(++slices <= 3);
		racing = races_left;
		races_left = 0;
	}
}

static char *
guarded(void)
{
	char *space;

	space = mmap(NULL, 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
	must(space != MAP_FAILED &&
	    mprotect(space + GUARD, LOW, PROT_READ | PROT_WRITE) == 0);
	return (space + GUARD);
}

int LLVMFuzzerTestOneInput(const uint8_t *, size_t);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t boots = 0;

	if (kernel.memory.layout.nsegments == 0) {
		kernel.memory = split_memory(guarded(), 2 * LOW, LOW, HIGH);
		kernel.memory.mappings[1] = guarded();
	}
	memset(kernel.memory.mappings[0], 0, LOW);
	memset(kernel.memory.mappings[1], 0, LOW);
	input = input_end = data;
	now = nfindings = 0;
	honest = true;
	watch = (struct watch){ .settings = &settings,
		.emit = judge,
		.memory = kernel.memory };
	watch_start(&watch, now);
	kernel_boot(&kernel, HIGH, boots++);
	pass(200, 2, true, true);
	must(watch.boot != NULL);

	for (input_end = data + size; input < input_end;) {
		switch (take(1) % 32) {
		case 0:
			honest = false;
			kernel_boot(&kernel, take(1) % 2 * HIGH, boots++);
			break;
		case 1:
			honest = false;
			pass(200, take(1) % 8, true, false);
			break;
		case 2:
			pass(200, take(1) % 8, false, false);
			break;
		case 3:
			honest = false;
			kruiser_beat(&kernel.array, take(1) % 4);
			pass(200, 1, false, false);
			break;
		case 4 ... 11:
			pass(50, 1 + take(1) % 12, true, true);
			break;
		default:
			act();
		}
	}
	watch_end(&watch, now);
	return (0);
}

#ifdef SEEDED
int
main(void)
{
	const enum event_kind wanted[] = { EVENT_OVERFLOW,
		EVENT_LOGGED_OVERFLOW, EVENT_BAD_ENTRY, EVENT_CHANGED_ENTRY,
		EVENT_OLD_VERSION, EVENT_NO_RECEIPT, EVENT_BAD_LOG,
		EVENT_SILENCED, EVENT_OVERWRITTEN, EVENT_REPLACED,
		EVENT_LOG_OVERRUN, EVENT_STOPPED, EVENT_HALTED, EVENT_MISFIT };
	uint8_t data[600];
	uint64_t seed = 1;

	for (int run = 0; run < 1500; run++) {
		for (size_t i = 0; i < sizeof(data); i++) {
			data[i] = next_random(&seed);
			/* Every other guest stays honest. */
			if (run % 2 == 0 && data[i] % 32 < 8)
				data[i] |= 8;
		}
		LLVMFuzzerTestOneInput(data, sizeof(data));
	}
	for (size_t i = 0; i < sizeof(wanted) / sizeof(*wanted); i++) {
		if ((kinds_seen >> wanted[i] & 1) == 0)
			errx(1, "no input led to event %d", wanted[i]);
	}
}
#endif
