/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Finds a kernel's header in a guest's memory.  Earlier boots leave theirs
 * behind, so a header counts only if its heart beats between two looks.
 */

#include <sys/param.h>

#include <string.h>

#include "watch.h"

/* Several beats. */
#define SEARCH_MS 200

static bool
is_sealed(const struct kruiser_identity *identity, uint64_t pulse)
{
	return (pulse == kruiser_seal_pulse(identity->ki_key, (uint32_t)pulse));
}

/* Copies an identity.  False unless it is one, and its key sealed the pulse. */
bool
read_header(const struct memory *memory, uint64_t address,
    struct kruiser_identity *identity, uint32_t *beat)
{
	const struct kruiser_identity *shared;
	const struct kruiser_header *header;
	uint64_t pulse;

	memset(identity, 0, sizeof(*identity));
	if ((header = memory_at(memory, address, sizeof(*header))) == NULL)
		return (false);
	shared = &header->kh_identity;
	if (KRUISER_ACQUIRE(&shared->ki_magic) != KRUISER_MAGIC ||
	    KRUISER_LOAD(&shared->ki_address) != address)
		return (false);
	identity->ki_magic = KRUISER_MAGIC;
	identity->ki_address = address;
	identity->ki_format = KRUISER_LOAD(&shared->ki_format);
	identity->ki_npages = KRUISER_LOAD(&shared->ki_npages);
	identity->ki_clock = KRUISER_LOAD(&shared->ki_clock);
	identity->ki_key = read_key(&shared->ki_key);
	pulse = KRUISER_ACQUIRE(&header->kh_pulse);
	*beat = (uint32_t)pulse;
	return (identity->ki_format == KRUISER_FORMAT &&
	    is_sealed(identity, pulse));
}

static bool
fits(const struct memory *memory, const struct kruiser_identity *identity)
{
	return (identity->ki_npages != 0 &&
	    identity->ki_npages <=
		layout_end(&memory->layout) / KRUISER_PAGE_SIZE &&
	    memory_at(memory, identity->ki_address,
		kruiser_region_size(identity->ki_npages)) != NULL &&
	    identity->ki_clock % sizeof(uint32_t) == 0 &&
	    memory_at(memory, identity->ki_clock, sizeof(uint32_t)) != NULL);
}

static void
complain(struct watch *watch, enum event_kind kind)
{
	if (!watch->complained)
		findings_notice(watch, kind);
	watch->complained = true;
}

static bool
is_alive(struct watch *watch, uint64_t address,
    struct kruiser_identity *identity, uint32_t *beat)
{
	uint64_t *pulse = &watch->pulses[address / KRUISER_ALIGN];
	uint64_t earlier = *pulse;

	if (!read_header(&watch->memory, address, identity, beat)) {
		if (identity->ki_magic == KRUISER_MAGIC &&
		    identity->ki_format != KRUISER_FORMAT)
			complain(watch, EVENT_OTHER_FORMAT);
		return (false);
	}
	*pulse = kruiser_seal_pulse(identity->ki_key, *beat);
	if (*pulse == earlier || !is_sealed(identity, earlier))
		return (false);
	if (fits(&watch->memory, identity))
		return (true);
	complain(watch, EVENT_MISFIT);
	return (false);
}

/* Two looks must not be compared across a time when the guest was running. */
void
search_reset(struct watch *watch)
{
	if (!watch->searched)
		return;
	watch->searched = false;
	memset(watch->pulses, 0,
	    howmany(layout_end(&watch->memory.layout), KRUISER_ALIGN) *
		sizeof(*watch->pulses));
}

unsigned
search(struct watch *watch, uint64_t now, struct kruiser_identity *first,
    uint32_t *first_beat)
{
	const uint64_t end = layout_end(&watch->memory.layout);
	struct kruiser_identity identity;
	unsigned found = 0;
	uint32_t beat;

	if (now < watch->search_at)
		return (0);
	watch->search_at = now + SEARCH_MS;
	watch->searched = true;
	for (uint64_t address = 0; address < end; address += KRUISER_ALIGN) {
		if (watch->boot != NULL &&
		    address == watch->boot->identity.ki_address)
			continue;
		if (is_alive(watch, address, &identity, &beat) &&
		    found++ == 0) {
			*first = identity;
			*first_beat = beat;
		}
	}
	return (found);
}
