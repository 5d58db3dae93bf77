/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A module's slots, each of which can hold one mapping.
 *
 * They come in banks, and a module gets another bank when sleeping calls have
 * pinned every slot.  A bank has its counts, in rerand_refs.c, and a page of
 * the table in which wrappers find displacements; the first bank's is the
 * image. A caller may stall with a slot in hand, so banks stay until the
 * unloading.
 */

#include <sys/param.h>
#include <sys/systm.h>

#include <vm/vm.h>
#include <vm/pmap.h>
#include <vm/vm_extern.h>

#include <security/cfi/cfi.h>
#include <security/rerand/rerand_internal.h>
#include <security/rerand/rerand_refs.h>

/*
 * So many free slots keep their local GOTs, and one more for each retired slot,
 * since protecting one costs more than a move.
 */
#define KEPT_GOTS 8

/* A mapping takes about three pages, and any user's calls may pin them. */
#define MOST_SLOTS MIN(RERAND_MAPPINGS, physmem / 64)

/* Pages that stay read-only in the direct map must not be reused. */
static void
sealed_free(void *pages, vm_size_t size)
{
	if (pages != NULL &&
	    cfi_protect((vm_offset_t)pages, size, VM_PROT_RW) == 0)
		kmem_free(pages, size);
}

/* Zeros that only cfi_write() can change. */
static void *
sealed_alloc(vm_size_t size, int wait)
{
	void *pages = kmem_malloc(size, wait | M_ZERO);
	vm_offset_t start = (vm_offset_t)pages;

	if (pages == NULL ||
	    (wait == M_WAITOK ?
		    cfi_protect(start, size, VM_PROT_READ) :
		    pmap_change_prot(start, size, VM_PROT_READ)) == 0)
		return (pages);
	sealed_free(pages, size);
	return (NULL);
}

static vm_size_t
got_size(const struct rerand_module *rm)
{
	return (rm->rm_image->ri_parts[RERAND_LOCAL_GOT].re_size);
}

static void
got_free(const struct rerand_module *rm, struct rerand_slot *slot)
{
	void *got = slot->rl_local_got;

	atomic_store_ptr(&slot->rl_local_got, NULL);
	sealed_free(got, got_size(rm));
}

static bool
table_reserve(const struct rerand_image *image)
{
	vm_offset_t table = kva_alloc(ptoa(RERAND_BANKS));

	cfi_write(&image->ri_table, &table, sizeof(table));
	return (table != 0);
}

static void
bank_free(struct rerand_bank *bank)
{
	sealed_free(bank->rb_page, PAGE_SIZE);
	free(bank, M_RERAND);
}

static bool
bank_add(struct rerand_module *rm, u_int number, int wait)
{
	const struct rerand_image *image = rm->rm_image;
	struct rerand_bank *bank;
	const void *page = image;

	if (image->ri_table == 0 && !table_reserve(image))
		return (false);
	if ((bank = malloc(sizeof(*bank), M_RERAND, wait | M_ZERO)) == NULL)
		return (false);
	if (number > 0)
		page = bank->rb_page = sealed_alloc(PAGE_SIZE, wait);
	if (page == NULL || !rerand_refs_grow(image->ri_refs, wait)) {
		bank_free(bank);
		return (false);
	}
	pte_store(vtopte(image->ri_table + ptoa(number)),
	    rerand_space_entry(vtophys(page), VM_PROT_READ));
	rm->rm_banks[number] = bank;
	return (true);
}

static bool
slot_add(struct rerand_module *rm, int wait)
{
	struct rerand_slot *slot;
	u_int number = rm->rm_nslots;

	if (number >= MOST_SLOTS ||
	    (number % RERAND_SLOTS == 0 &&
		!bank_add(rm, number / RERAND_SLOTS, wait)))
		return (false);
	slot = rerand_slot(rm, number);
	slot->rl_number = number;
	TAILQ_INSERT_TAIL(&rm->rm_free, slot, rl_link);

	/* Pairs with translate(), which must find the bank. */
	atomic_store_rel_int(&rm->rm_nslots, number + 1);
	return (true);
}

struct rerand_slot *
rerand_slot_take(struct rerand_module *rm, int wait)
{
	struct rerand_slot *slot;

	sx_assert(&rerand_lock, SA_XLOCKED);
	if (TAILQ_EMPTY(&rm->rm_free) && !slot_add(rm, wait))
		return (NULL);
	slot = TAILQ_FIRST(&rm->rm_free);
	if (slot->rl_local_got != NULL)
		rm->rm_spare_gots--;
	else if ((slot->rl_local_got = sealed_alloc(got_size(rm), wait)) ==
	    NULL)
		return (NULL);
	TAILQ_REMOVE(&rm->rm_free, slot, rl_link);
	return (slot);
}

void
rerand_slot_put(struct rerand_module *rm, struct rerand_slot *slot)
{
	sx_assert(&rerand_lock, SA_XLOCKED);
	if (rm->rm_spare_gots < KEPT_GOTS + rm->rm_nretired) {
		rm->rm_spare_gots++;
		TAILQ_INSERT_HEAD(&rm->rm_free, slot, rl_link);
	} else {
		got_free(rm, slot);
		TAILQ_INSERT_TAIL(&rm->rm_free, slot, rl_link);
	}
}

void
rerand_slots_fini(struct rerand_module *rm)
{
	vm_offset_t table = rm->rm_image->ri_table;

	if (table == 0)
		return;
	pmap_qremove(table, RERAND_BANKS);
	kva_free(table, ptoa(RERAND_BANKS));
	for (u_int number = 0; number < rm->rm_nslots; number++)
		got_free(rm, rerand_slot(rm, number));
	for (u_int bank = 0; bank < howmany(rm->rm_nslots, RERAND_SLOTS);
	    bank++)
		bank_free(rm->rm_banks[bank]);
}
